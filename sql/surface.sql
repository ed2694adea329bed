-- The public SQL surface. Once released, lines may be added to this output, but none may change or
-- go: programs depend on them. The one exception is a new last argument that has a default.
\pset format unaligned
\pset tuples_only on
SET search_path = pg_catalog;
LOAD 'carbonlake';

CREATE TEMP VIEW members AS
  SELECT classid, objid, obj_description(objid, classid::regclass::text) AS comment
  FROM pg_depend
  WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'carbonlake')
    AND classid <> 'pg_type'::regclass;

-- Everything has a comment, and those of private objects start with "Internal".
SELECT pg_describe_object(classid, objid, 0) FROM members WHERE comment IS NULL;

SELECT format('%s(%s) -> %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid))
FROM pg_proc JOIN members ON classid = tableoid AND objid = oid
WHERE comment NOT LIKE 'Internal%' ORDER BY proname COLLATE "C", pronargs;

SELECT format('%s.%s %s', relname, attname, format_type(atttypid, atttypmod))
FROM pg_class c JOIN members ON classid = c.tableoid AND objid = c.oid
JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
WHERE comment NOT LIKE 'Internal%' ORDER BY relname COLLATE "C", attnum;

SELECT format('%s %s %s %s%s', name, vartype, context, boot_val, unit)
FROM pg_settings WHERE name LIKE 'carbonlake.%' ORDER BY name COLLATE "C";

-- Every option is still accepted, but `location` and `server`, which other tests use throughout.
CREATE TABLE public.surface (a int, b int, c int) USING carbonlake WITH (
  sort_columns = 'a', sort_scope = 'local', index_columns = 'b', column_groups = 'a, b',
  partition_by = 'c', bucket_by = 'a', buckets = 2, compression = 'snappy', blocklet_rows = 1000,
  file_size = '1MB', deletion_vectors = off, flush_interval = '1 second', retention = '1 day',
  auto_maintenance = off);
DROP TABLE public.surface;
