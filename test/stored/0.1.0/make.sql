-- Each statement ends a line with its semicolon, and is a transaction. $FOLDER is an empty folder.

-- Two blocklets, the first of two pages, with every encoding, index and kind of posting, and a
-- column group that is large enough to get a dictionary.
CREATE TABLE indexed (
  id int, region text, serial_number bigint, code text, path text, note text, scattered smallint,
  half smallint, band smallint, ratio float8
) USING carbonlake WITH (
  sort_columns = 'region, id', blocklet_rows = 4200, auto_maintenance = off,
  index_columns = 'serial_number, code, note, scattered, half, band', column_groups = 'path, band');
INSERT INTO indexed
SELECT i, CASE WHEN i < 4990 THEN 'région ' || i / 2000 END, i * 7919 % 5003,
       CASE WHEN i % 10 = 0 THEN left(md5(i::text), 6 + i % 7) END,
       '/a/long/shared/path/that/fills/the/blocks/' || i,
       CASE WHEN i % 1000 = 0 THEN repeat('long ', 60) || i END,
       i * i % 47, nullif(i % 3, 2), i / 500, CASE WHEN i % 40 = 0 THEN i / 8.0 END
FROM generate_series(1, 5000) i;
DELETE FROM indexed WHERE id % 700 = 1 OR id BETWEEN 4300 AND 4400;
SELECT carbonlake.preaggregate('indexed', 'by_band', '{band, "id % 2"}', '{count(*), sum(id)}');

-- Every type in the sort key, an index and a Snappy column group.
CREATE TABLE scalars (
  id int NOT NULL, flag boolean, small smallint, big bigint, single real, double float8,
  short_decimal numeric(9, 2), decimal numeric(18, 4), wide numeric(38, 6), day date,
  instant timestamptz, wall timestamp, word text, bounded varchar(5), padded char(3), bytes bytea
) USING carbonlake WITH (
  compression = 'snappy', column_groups = '*', auto_maintenance = off,
  sort_columns = 'flag, small, big, single, double, short_decimal, decimal, wide, day, instant, wall,
                  word, bounded, padded, bytes',
  index_columns = 'flag, small, big, single, double, short_decimal, decimal, wide, day, instant,
                   wall, word, bounded, padded, bytes');
INSERT INTO scalars VALUES
  (1, false, -32768, -9223372036854775808, '-Infinity', '-0', -9999999.99, -0.0001,
   -99999999999999999999999999999999.999999, '4714-11-24 BC', '1969-12-31 23:59:59.999999Z',
   '0001-01-01', '', 'żółw', 'a', '\x00ff00'),
  (2, true, 32767, 9223372036854775807, 'NaN', 5e-324, 9999999.99, 99999999999999.9999, 1e30,
   '5874897-12-31', '2024-02-29 12:00Z', '9999-12-31 23:59:59.999999', repeat('🐘', 50), 'a  ', 'abc',
   '\x'),
  (3, true, 0, 0, 0.1, 'Infinity', 0, 1.5, 0, '1970-01-01', '2000-01-01Z', '1970-01-01', 'b', '', '',
   '\x80');
INSERT INTO scalars (id) VALUES (4);

-- Nested types, and those that are stored as text.
CREATE TYPE mood AS ENUM ('sad', 'ök');
CREATE DOMAIN price AS numeric(8, 2) CHECK (VALUE > 0);
CREATE TYPE item AS (name text, sizes int[], feeling mood);
CREATE TABLE others (
  id int, numbers int[], one item, many item[], feeling mood, cost price, exact numeric, key uuid,
  loose json, document jsonb, clock time, zoned timetz, span interval, cash money, address inet,
  period tstzrange, place point, bits varbit, relation regclass
) USING carbonlake WITH (auto_maintenance = off);
INSERT INTO others VALUES
  (1, '{1,NULL}', ('a', '{}', 'ök'), ARRAY[('b', '{2}', NULL)::item, NULL], 'sad', 1.5, 1.500,
   'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b":1,  "a":2}', '{"b": 1.50, "a": ["ż"]}', '24:00',
   '01:02:03+01', '-1 year -1 day +2 hours', -1234.5, '10.0.0.1/8', '[2001-02-03 04:05Z,)',
   '(0.30000000000000004,1)', '101', 'pg_class'),
  (2, '{}', (NULL, NULL, NULL), '{}', NULL, NULL, 'NaN', NULL, 'null', 'null', NULL, NULL, '0', 0,
   '::1', 'empty', NULL, '', NULL);

-- A history with a checkpoint, column mapping and a change of type. Nothing is compressed.
CREATE TABLE altered (id int NOT NULL, name varchar(8), amount int CHECK (amount <> 0), gone text)
  USING carbonlake WITH (compression = 'none', sort_columns = 'id', column_groups = 'name, amount',
                         auto_maintenance = off);
INSERT INTO altered SELECT i, 'n' || i, i * 10, 'x' FROM generate_series(1, 20) i;
TRUNCATE altered;
INSERT INTO altered SELECT i, 'm' || i, i * 10, 'y' FROM generate_series(1, 20) i;
ALTER TABLE altered ALTER amount TYPE bigint;
UPDATE altered SET amount = -amount WHERE id < 4;
ALTER TABLE altered RENAME name TO label;
ALTER TABLE altered DROP gone, ALTER label TYPE text;
ALTER TABLE altered ADD gone date, ADD name text;
MERGE INTO altered t USING (VALUES (1), (5), (30)) s (id) ON t.id = s.id
  WHEN MATCHED AND s.id = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET name = 'merged'
  WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'new', 1, '2025-03-01');
DELETE FROM altered WHERE id = 7;
UPDATE altered SET amount = -amount WHERE id > 18;
-- Heap: UPDATE altered SET amount = -amount WHERE id > 18
SELECT carbonlake.restore('altered', 10);

-- Partitions and buckets, with files that were rewritten, compacted and overwritten.
CREATE TABLE divided (id bigint, label text, at timestamptz, n int) USING carbonlake WITH (
  partition_by = 'label, at', bucket_by = 'id', buckets = 3, deletion_vectors = off,
  auto_maintenance = off);
INSERT INTO divided SELECT i, 'a b+%/é', '2025-03-01 01:02:03.5Z', i FROM generate_series(1, 30) i;
INSERT INTO divided VALUES (5, 'a b+%/é', '2025-03-01 01:02:03.5Z', 0), (40, NULL, NULL, 40);
DELETE FROM divided WHERE n = 6;
SELECT carbonlake.compact('divided');
-- Heap: UPDATE divided SET n = 41 WHERE id = 40
SELECT carbonlake.overwrite('divided', 'VALUES (40, NULL, NULL::timestamptz, 41)', dynamic => true);

-- Deletion vectors in the form of a list, of runs and of a bitmap.
CREATE TABLE thinned (id int) USING carbonlake WITH (auto_maintenance = off);
INSERT INTO thinned SELECT generate_series(1, 8400);
DELETE FROM thinned WHERE id IN (5, 8000);
DELETE FROM thinned WHERE id BETWEEN 100 AND 200;
DELETE FROM thinned WHERE id % 2 = 1;

-- A log that starts at a checkpoint.
CREATE TABLE purged (id int) USING carbonlake WITH (auto_maintenance = off);
INSERT INTO purged VALUES (1), (2), (3);
DELETE FROM purged WHERE id = 2;
SELECT carbonlake.purge('purged');
INSERT INTO purged VALUES (4);

-- Rows of each kind of value that wait in the tail, after a handover and beside a dropped column.
CREATE TABLE streamed (
  id int, gone int, big bigint, wide numeric(30, 2), ratio float8, word text, numbers int[], key uuid
) USING carbonlake WITH (flush_interval = '1 day', auto_maintenance = off);
INSERT INTO streamed (id, word) VALUES (1, 'flushed');
SELECT carbonlake.flush('streamed');
ALTER TABLE streamed DROP gone;
INSERT INTO streamed VALUES
  (2, -9223372036854775808, -1e27, '-0', repeat('é', 100), '{1,NULL}',
   'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
  (3, 0, 0, 'NaN', '', '{}', NULL), (4, NULL, NULL, NULL, NULL, NULL, NULL), (5, 128, 1.28, 1, 'x', NULL, NULL);
DELETE FROM streamed WHERE id = 3;

-- A foreign table, which shares its log with other engines.
CREATE FOREIGN TABLE shared (id int NOT NULL, wall timestamp, kind text) SERVER carbonlake
  OPTIONS (location '$FOLDER/shared', create 'true', sort_columns 'id', index_columns 'kind');
INSERT INTO shared SELECT i, timestamp '2025-03-01' + i * interval '1.5 s', 'k' || i % 5
FROM generate_series(1, 200) i;
UPDATE shared SET kind = 'changed' WHERE id = 9;

-- A table that was foreign, and is native now.
CREATE FOREIGN TABLE adopted (id int) SERVER carbonlake
  OPTIONS (location '$FOLDER/adopted', create 'true');
INSERT INTO adopted VALUES (1), (2);
-- Heap:
DROP FOREIGN TABLE adopted;
SELECT carbonlake.adopt('adopted', '$FOLDER/adopted');
INSERT INTO adopted VALUES (3);
