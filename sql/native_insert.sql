-- What surrounds an insert: constraints, triggers, foreign keys, row ids and statistics.
CREATE SCHEMA native_insert;
SET search_path = native_insert;

CREATE TABLE t (
  id int GENERATED ALWAYS AS IDENTITY,
  name text NOT NULL DEFAULT 'none' CHECK (name <> ''),
  size int GENERATED ALWAYS AS (length(name)) STORED
) USING carbonlake WITH (sort_columns = 'name');
INSERT INTO t (name) VALUES ('pear'), (DEFAULT) RETURNING *, tableoid::regclass, ctid;
INSERT INTO t (name) VALUES ('pear') ON CONFLICT DO NOTHING;
INSERT INTO t (name) VALUES (NULL);
INSERT INTO t (name) VALUES ('');
COPY t (name) FROM stdin;
fig
apple
\.
COPY t TO stdout;

-- Values that a heap has compressed or moved out of line.
CREATE TABLE toasted AS
  SELECT repeat('x', 100000) AS name
  UNION ALL SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1000) n;
INSERT INTO t (name) TABLE toasted;
SELECT size FROM t JOIN toasted USING (name) ORDER BY size;

-- Every row has a ctid of its own, which holds for the transaction.
BEGIN;
INSERT INTO t (name) VALUES ('plum') RETURNING ctid AS pending_tid \gset
SELECT ctid AS committed_tid FROM t WHERE name = 'fig' \gset
SELECT count(*), count(DISTINCT ctid) FROM t;
SELECT name FROM t WHERE ctid IN (:'pending_tid', :'committed_tid', '(0,0)', '(99999,1)')
ORDER BY name;
ROLLBACK;

-- Triggers see rows in their order of arrival.
CREATE TABLE events (n int, note text) USING carbonlake WITH (sort_columns = 'n');
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN NEW.note = upper(NEW.note); RETURN CASE WHEN NEW.n > 0 THEN NEW END; END $$;
CREATE FUNCTION report_row() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN RAISE NOTICE '%: %', TG_NAME, NEW; RETURN NULL; END $$;
CREATE FUNCTION report_statement() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN RAISE NOTICE '% of % rows', (SELECT count(*) FROM added), (SELECT count(*) FROM events);
     RETURN NULL; END $$;
CREATE TRIGGER shout BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION shout();
CREATE TRIGGER at_once AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION report_row();
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON events INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION report_row();
CREATE TRIGGER statement AFTER INSERT ON events REFERENCING NEW TABLE AS added
  FOR EACH STATEMENT EXECUTE FUNCTION report_statement();
BEGIN;
INSERT INTO events VALUES (3, 'c'), (0, 'skipped'), (1, NULL);
SAVEPOINT s;
INSERT INTO events VALUES (9, 'undone');
ROLLBACK TO s;
COPY events FROM stdin;
2	b
\.
COMMIT;
TABLE events;

-- A load that spills, and whose rows a trigger fetches before and after they are sorted into files.
CREATE TABLE spilled (n int, digest text) USING carbonlake WITH (sort_columns = 'digest');
CREATE SEQUENCE immediate;
CREATE SEQUENCE deferred;
CREATE FUNCTION check_arrival() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  ASSERT NEW.n = nextval(TG_NAME::text) AND NEW.digest = repeat(md5(NEW.n::text), 8);
  RETURN NULL;
END $$;
CREATE TRIGGER immediate AFTER INSERT ON spilled FOR EACH ROW EXECUTE FUNCTION check_arrival();
CREATE CONSTRAINT TRIGGER deferred AFTER INSERT ON spilled INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION check_arrival();
SET carbonlake.memory_limit = '4MB';
INSERT INTO spilled SELECT n, repeat(md5(n::text), 8) FROM generate_series(1, 50000) n;
RESET carbonlake.memory_limit;
SELECT currval('immediate'), currval('deferred'), count(*), sum(n) FROM spilled;

-- Foreign keys.
CREATE TABLE stores (id int PRIMARY KEY);
INSERT INTO stores VALUES (1), (2), (3), (4);
CREATE TABLE sales (store int REFERENCES stores) USING carbonlake;
INSERT INTO sales VALUES (1), (NULL);
INSERT INTO sales VALUES (2), (5);
DELETE FROM stores WHERE id = 1;
DELETE FROM stores WHERE id = 2;
BEGIN;
INSERT INTO sales VALUES (3);
DELETE FROM stores WHERE id = 3;
ROLLBACK;
ALTER TABLE events ADD FOREIGN KEY (n) REFERENCES stores;
ALTER TABLE events ADD CHECK (n < 3);
ALTER TABLE events ADD CHECK (n < 4);

-- ANALYZE counts exactly, and samples all files.
CREATE TABLE measured (sorted int, tenth int, half_null text) USING carbonlake
  WITH (sort_columns = 'sorted', blocklet_rows = 5000, autovacuum_enabled = off);
INSERT INTO measured
  SELECT n, n % 10, CASE WHEN n > 50001 THEN 'x' END FROM generate_series(1, 50001) n;
INSERT INTO measured
  SELECT n, n % 10, CASE WHEN n > 50001 THEN 'x' END FROM generate_series(50002, 100003) n;
SELECT pg_stat_force_next_flush();
SELECT n_tup_ins, n_live_tup, n_mod_since_analyze, n_ins_since_vacuum
FROM pg_stat_user_tables WHERE relid = 'measured'::regclass;
VACUUM (ANALYZE) measured;
SELECT n_live_tup, n_mod_since_analyze, n_ins_since_vacuum
FROM pg_stat_user_tables WHERE relid = 'measured'::regclass;
SELECT reltuples, relfrozenxid FROM pg_class WHERE oid = 'measured'::regclass;
SELECT attname, round(null_frac::numeric, 1) AS nulls, n_distinct, correlation > 0.99 AS in_order
FROM pg_stats WHERE tablename = 'measured' ORDER BY attname;
TRUNCATE measured;
ANALYZE measured;
SELECT reltuples FROM pg_class WHERE oid = 'measured'::regclass;

SET client_min_messages = warning;
DROP SCHEMA native_insert CASCADE;
