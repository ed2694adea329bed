-- One session's view of its own changes.
CREATE SCHEMA native_transactions;
SET search_path = native_transactions;
CREATE TABLE t (a int) USING carbonlake WITH (sort_columns = 'a', blocklet_rows = 2);
CREATE VIEW contents AS SELECT array_agg(a ORDER BY a) AS a FROM t;
CREATE VIEW committed AS
  SELECT version, num_rows, num_files FROM carbonlake.tables WHERE table_name = 't'::regclass;

-- A transaction is one version, and one that leaves no change is none.
BEGIN;
INSERT INTO t VALUES (2);
INSERT INTO t VALUES (1);
TABLE contents;
COMMIT;
BEGIN;
INSERT INTO t VALUES (3);
ROLLBACK;
BEGIN;
SAVEPOINT s;
INSERT INTO t VALUES (4);
ROLLBACK TO s;
INSERT INTO t SELECT 5 WHERE false;
COMMIT;
TABLE contents;
TABLE committed;

-- Savepoints.
BEGIN;
INSERT INTO t VALUES (10);
SAVEPOINT outermost;
INSERT INTO t VALUES (11);
SAVEPOINT innermost;
INSERT INTO t VALUES (12);
RELEASE innermost;
TABLE contents;
ROLLBACK TO outermost;
INSERT INTO t VALUES (13);
SAVEPOINT failing;
INSERT INTO t SELECT 100 / n FROM generate_series(2, 0, -1) n;
ROLLBACK TO failing;
INSERT INTO t VALUES (14);
TABLE contents;
COMMIT;
TABLE contents;

-- TRUNCATE, with rows before and after it, and undone.
BEGIN;
INSERT INTO t VALUES (20);
SAVEPOINT s;
TRUNCATE t;
INSERT INTO t VALUES (21);
TABLE contents;
TRUNCATE t;
TABLE contents;
ROLLBACK TO s;
TABLE contents;
COMMIT;
BEGIN;
TRUNCATE t;
ROLLBACK;
TABLE contents;
BEGIN;
INSERT INTO t VALUES (22);
TRUNCATE t;
INSERT INTO t VALUES (23);
TRUNCATE t;
INSERT INTO t VALUES (1);
COMMIT;
TABLE contents;
TABLE committed;

-- A statement does not see its own rows.
BEGIN;
INSERT INTO t SELECT a + 1 FROM t;
INSERT INTO t SELECT a + 2 FROM t;
WITH added AS (INSERT INTO t VALUES (5) RETURNING a)
SELECT (SELECT count(*) FROM added) AS added, (SELECT count(*) FROM t) AS seen;
TABLE contents;
ROLLBACK;

-- A cursor keeps its snapshot, although it starts to read later.
BEGIN;
INSERT INTO t VALUES (2);
DECLARE early SCROLL CURSOR FOR SELECT a FROM t;
DECLARE held CURSOR WITH HOLD FOR SELECT a FROM t ORDER BY a;
INSERT INTO t VALUES (3);
FETCH ALL early;
FETCH BACKWARD ALL early;
COMMIT;
FETCH ALL held;
CLOSE held;

-- A volatile function sees the rows that its caller has inserted so far. A stable one does not.
CREATE FUNCTION insert_and_count() RETURNS int VOLATILE LANGUAGE plpgsql AS
  $$ BEGIN INSERT INTO t VALUES (0); RETURN (SELECT count(*) FROM t); END $$;
CREATE FUNCTION stable_count(int) RETURNS int STABLE LANGUAGE plpgsql AS
  $$ BEGIN RETURN (SELECT count(*) FROM t); END $$;
BEGIN;
INSERT INTO t SELECT insert_and_count() FROM generate_series(1, 3) RETURNING a, stable_count(a);
TABLE contents;
ROLLBACK;

-- A procedure's transactions.
DO $$ BEGIN
  FOR i IN 30..33 LOOP
    INSERT INTO t VALUES (i);
    IF i % 2 = 0 THEN COMMIT; ELSE ROLLBACK; END IF;
  END LOOP;
END $$;
TABLE contents;

-- Parallel workers cannot see pending rows, so even a cached plan runs without them.
CREATE FUNCTION parallel_count() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql STABLE AS
  $$ BEGIN RETURN (SELECT count(*) FROM native_transactions.t); END $$;
CREATE TABLE one_row WITH (parallel_workers = 2) AS SELECT 1 AS n;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET parallel_leader_participation = off;
PREPARE in_worker AS SELECT n FROM one_row WHERE n + 5 = parallel_count();
EXPLAIN (COSTS OFF) EXECUTE in_worker;
EXECUTE in_worker;
BEGIN;
INSERT INTO t VALUES (40);
EXECUTE in_worker;
ROLLBACK;
CREATE TABLE from_workers USING carbonlake AS SELECT n FROM one_row WHERE parallel_count() = 5;
TABLE from_workers;
RESET parallel_setup_cost;

BEGIN;
INSERT INTO t VALUES (50);
PREPARE TRANSACTION 'native';
TABLE contents;

SET client_min_messages = warning;
DROP SCHEMA native_transactions CASCADE;
