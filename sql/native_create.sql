-- Creating and dropping native tables, and their options.
CREATE SCHEMA native_create;
SET search_path = native_create;
CREATE VIEW lake AS
  SELECT table_name, version, num_rows, num_files FROM carbonlake.tables
  WHERE table_name IN (SELECT oid FROM pg_class WHERE relnamespace = 'native_create'::regnamespace)
  ORDER BY table_name::text;

-- The first statement of a session, before the library is loaded.
\c
CREATE TABLE native_create.sales (id int NOT NULL, "Country" text, city text) USING carbonlake
  WITH (sort_columns = '"Country", CITY', sort_scope = local, compression = 'snappy',
        blocklet_rows = 100, file_size = '1MB', autovacuum_enabled = off);
SET search_path = native_create;
SELECT unnest(reloptions) FROM pg_class WHERE oid = 'sales'::regclass;
INSERT INTO sales VALUES (1, 'NO', 'Oslo'), (2, 'DE', 'Ulm'), (3, 'DE', 'Bonn');
SELECT * FROM sales;

-- Other ways to create one.
CREATE TABLE copied USING carbonlake WITH (sort_columns = 'id') AS SELECT * FROM sales;
CREATE TABLE no_data USING carbonlake AS SELECT * FROM sales WITH NO DATA;
CREATE TABLE IF NOT EXISTS copied (a int) USING carbonlake WITH (sort_columns = 'a');
CREATE TABLE alike (LIKE sales INCLUDING ALL, n serial) USING carbonlake WITH (sort_columns = 'n');
DO $$ BEGIN
  EXECUTE 'EXPLAIN ANALYZE CREATE TABLE explained USING carbonlake WITH (sort_columns = a)
           AS SELECT 1 AS a';
  FOR i IN 1..3 LOOP
    CREATE TABLE looped (a int) USING carbonlake WITH (sort_columns = 'a');
    IF i < 3 THEN DROP TABLE looped; END IF;
  END LOOP;
END $$;
SET default_table_access_method = carbonlake;
CREATE TABLE by_default (a int) WITH (compression = none);
CREATE TABLE parent (a int) PARTITION BY LIST (a);
CREATE TABLE child PARTITION OF parent DEFAULT WITH (sort_columns = 'a');
RESET default_table_access_method;
INSERT INTO parent VALUES (1), (2);
SELECT table_name, version, num_rows, num_files, reloptions
FROM lake JOIN pg_class ON oid = table_name WHERE relname <> 'sales' ORDER BY relname;

CREATE TABLE local_time (at timestamp[]) USING carbonlake;

-- Bad options.
CREATE TABLE bad (a int) USING carbonlake WITH (sort_colums = 'a');
CREATE TABLE bad (a int) USING heap WITH (sort_columns = 'a');
CREATE TABLE bad (a int) USING carbonlake WITH (sort_columns = 'a, b');
CREATE TABLE bad (a int) USING carbonlake WITH (sort_columns = 'ctid');
CREATE TABLE bad (a int) USING carbonlake WITH (sort_columns = 'a, a');
CREATE TABLE bad (a int) USING carbonlake WITH (sort_columns = 'a,,');
CREATE TABLE bad (a int) USING carbonlake WITH (sort_columns);
CREATE TABLE bad (a int[]) USING carbonlake WITH (sort_columns = 'a');
CREATE TABLE bad (a json) USING carbonlake WITH (sort_columns = 'a');
CREATE TABLE bad (a int) USING carbonlake WITH (sort_scope = 'all');
CREATE TABLE bad (a int) USING carbonlake WITH (compression = 'gzip');
CREATE TABLE bad (a int) USING carbonlake WITH (compression = 'zstd', compression = 'none');
CREATE TABLE bad (a int) USING carbonlake WITH (blocklet_rows = 0);
CREATE TABLE bad (a int) USING carbonlake WITH (blocklet_rows = 'many');
CREATE TABLE bad (a int) USING carbonlake WITH (file_size = '1 parsec');
CREATE TABLE bad (a int) USING carbonlake WITH (file_size = 'NaN');
CREATE TABLE bad (a int) USING carbonlake WITH (location = 'relative/path');
CREATE TABLE bad (a int) USING carbonlake WITH (location = 's3://bucket/table');
CREATE TABLE bad (a int) USING carbonlake WITH (flush_interval = 'often');

-- Tables that Delta cannot describe.
CREATE TABLE bad () USING carbonlake;
CREATE TABLE bad (a int, "A" int) USING carbonlake;

-- DROP follows the transaction.
BEGIN;
DROP TABLE copied;
ROLLBACK;
BEGIN;
SAVEPOINT s;
DROP TABLE copied;
ROLLBACK TO s;
COMMIT;
SELECT count(*) FROM copied;

-- A cascade may reach a column before its table.
CREATE SCHEMA native_types CREATE TABLE pair (x int, y int);
CREATE TABLE pairs (a int, p native_types.pair) USING carbonlake;
SET client_min_messages = warning;
DROP SCHEMA native_types, native_create CASCADE;
SELECT count(*) AS orphaned_entries FROM carbonlake.native_tables
WHERE relid NOT IN (SELECT oid FROM pg_class);
SELECT count(*) AS orphaned_commits FROM carbonlake.native_commits
WHERE table_uuid NOT IN (SELECT table_uuid FROM carbonlake.native_tables);
