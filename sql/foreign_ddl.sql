CREATE SCHEMA foreign_ddl;
SET search_path = foreign_ddl;

-- A native table is a Delta table too, so it can supply the data.
CREATE TABLE data (id int, label varchar(5)) USING carbonlake;
INSERT INTO data VALUES (1, 'one'), (2, 'two');
SELECT location FROM carbonlake.tables WHERE table_name = 'data'::regclass \gset
SELECT carbonlake.attach('t', :'location');
SELECT *, pg_typeof(label) FROM t ORDER BY id;

-- Options.
CREATE FOREIGN TABLE bad (id int) SERVER carbonlake;
CREATE FOREIGN TABLE bad (id int) SERVER carbonlake OPTIONS (path '/data');
CREATE FOREIGN TABLE bad (id int) SERVER carbonlake OPTIONS (location '');
CREATE FOREIGN TABLE bad (id int) SERVER carbonlake OPTIONS (location 'relative');
CREATE FOREIGN TABLE bad (id int) SERVER carbonlake OPTIONS (location 'ftp://user:secret@');
ALTER FOREIGN TABLE t OPTIONS (DROP location);
ALTER FOREIGN TABLE t OPTIONS (version '-1');
ALTER FOREIGN TABLE t OPTIONS (version '1x');
ALTER FOREIGN TABLE t OPTIONS (version '99999999999999999999');
ALTER FOREIGN TABLE t OPTIONS (flush_interval '1s');
ALTER FOREIGN TABLE t OPTIONS (compression 'zip');
ALTER FOREIGN TABLE t OPTIONS (updatable 'maybe');
ALTER FOREIGN TABLE t OPTIONS (create 'true', version '0');
ALTER FOREIGN TABLE t ALTER id OPTIONS (name 'x');
CREATE SERVER bad FOREIGN DATA WRAPPER carbonlake OPTIONS (url_style 'other');
CREATE SERVER bad FOREIGN DATA WRAPPER carbonlake OPTIONS (colour 'red');
CREATE USER MAPPING FOR PUBLIC SERVER carbonlake OPTIONS (session_token 'x');
IMPORT FOREIGN SCHEMA lake FROM SERVER carbonlake INTO foreign_ddl OPTIONS (recursive 'true');

-- Arguments.
SELECT carbonlake.attach(NULL, :'location');
SELECT carbonlake.attach('bad', NULL);
SELECT carbonlake.attach('a b', :'location');
SELECT carbonlake.attach('bad', :'location', version => -1);
SELECT carbonlake.attach('bad', :'location', server => 'absent');
SELECT carbonlake.convert(NULL);
SELECT carbonlake.refresh('data');
BEGIN READ ONLY;
SELECT carbonlake.convert(:'location');
ROLLBACK;

-- Other wrappers' objects are left alone.
CREATE FOREIGN DATA WRAPPER foreign_ddl_other;
CREATE SERVER foreign_ddl_other FOREIGN DATA WRAPPER foreign_ddl_other;
CREATE FOREIGN TABLE other (a int) SERVER foreign_ddl_other;
SELECT carbonlake.attach('bad', :'location', server => 'foreign_ddl_other');
SELECT carbonlake.refresh('other');

-- Columns.
CREATE FOREIGN TABLE bad (id smallint) SERVER carbonlake OPTIONS (location :'location');
ALTER FOREIGN TABLE t RENAME label TO title;
\set VERBOSITY terse
SELECT title FROM t;
ALTER FOREIGN TABLE t ALTER title OPTIONS (column_name 'label');
SELECT title FROM t ORDER BY id;

-- Writes.
INSERT INTO t VALUES (3);
UPDATE t SET id = 3;
DELETE FROM t;
TRUNCATE t;
COPY t FROM PROGRAM 'true';

SET client_min_messages = warning;
DROP FOREIGN DATA WRAPPER foreign_ddl_other CASCADE;
DROP SCHEMA foreign_ddl CASCADE;
