CREATE SCHEMA types;
SET search_path = types;
SET DateStyle = ISO;

-- Values that Delta cannot hold exactly are refused, and the table stays as it was.
CREATE TYPE reading AS (taken date, level numeric(4, 1));
CREATE TABLE strict (n numeric(9, 2), d date, ts timestamp, tz timestamptz, a int[], r reading[])
  USING carbonlake;
INSERT INTO strict (n) VALUES (1), ('NaN');
INSERT INTO strict (d) VALUES ('infinity');
INSERT INTO strict (ts) VALUES ('-infinity');
INSERT INTO strict (ts) VALUES ('294247-01-10 04:00:54.775808');
INSERT INTO strict (tz) VALUES ('infinity');
INSERT INTO strict (a) VALUES ('{{1,2},{3,4}}');
INSERT INTO strict (a) VALUES ('[0:1]={1,2}');
INSERT INTO strict (r) VALUES (ARRAY[('infinity', 1)::reading]);
SELECT count(*) FROM strict;

-- So are types that PostgreSQL can print but not parse.
CREATE TABLE trees USING carbonlake AS SELECT ev_action FROM pg_rewrite;

-- A domain's constraints are checked on the way in only.
CREATE DOMAIN document AS jsonb CHECK (jsonb_typeof(VALUE) = 'object');
CREATE TABLE documents (d document, ds document[]) USING carbonlake;
INSERT INTO documents VALUES ('[]');
INSERT INTO documents VALUES ('{}', ARRAY['{}'::document]);
ALTER DOMAIN document ADD CHECK (VALUE ? 'id') NOT VALID;
SELECT * FROM documents;

-- A reference follows its object through a rename.
CREATE TABLE target ();
CREATE TABLE refs USING carbonlake AS SELECT 'target'::regclass AS r;
ALTER TABLE target RENAME TO moved;
SELECT * FROM refs;

-- Enums sort in their own order, and may grow or be renamed. Their labels are in the files.
CREATE TYPE size AS ENUM ('small', 'large');
CREATE TYPE box AS (sizes size[]);
CREATE TABLE boxes (s size) USING carbonlake;
INSERT INTO boxes VALUES ('large'), ('small');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
ALTER TYPE size RENAME TO magnitude;
INSERT INTO boxes VALUES ('medium');
SELECT * FROM boxes ORDER BY s;
SELECT min(s), max(s), count(*) FILTER (WHERE s > 'small') FROM boxes;
\set VERBOSITY terse
ALTER TYPE magnitude RENAME VALUE 'small' TO 'tiny';
DROP TABLE boxes;
CREATE TABLE boxes (b types.box) USING carbonlake;
ALTER TYPE magnitude RENAME VALUE 'small' TO 'tiny';
DROP TABLE boxes;
ALTER TYPE magnitude RENAME VALUE 'small' TO 'tiny';

-- So are the names of attributes.
ALTER TYPE reading RENAME ATTRIBUTE level TO depth;
ALTER TYPE reading ADD ATTRIBUTE note text;
ALTER TYPE reading DROP ATTRIBUTE level;
CREATE TABLE source (gone int, a int NOT NULL, b text);
ALTER TABLE source DROP COLUMN gone;
INSERT INTO source VALUES (1, 'x');
ALTER TABLE source ADD COLUMN c int DEFAULT 7;
CREATE TABLE whole_rows USING carbonlake AS SELECT s FROM source s;
INSERT INTO whole_rows VALUES (ROW(NULL, 'y', NULL)), (NULL);
SELECT s, (s).b, (s).c FROM whole_rows ORDER BY 2;
ALTER TABLE source RENAME b TO z;

SET client_min_messages = warning;
DROP SCHEMA types CASCADE;
