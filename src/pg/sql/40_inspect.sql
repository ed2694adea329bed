-- Inspecting the data files of either kind of table.

CREATE FUNCTION carbonlake.files(tbl pg_catalog.regclass)
  RETURNS TABLE (path pg_catalog.text, size_bytes bigint, num_rows bigint, num_deleted_rows bigint,
                 num_blocklets integer, sort_columns pg_catalog.text,
                 inverted_indexes pg_catalog.text, key_indexes pg_catalog.text,
                 column_groups pg_catalog.text, index_bytes bigint, column_group_bytes bigint)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_files';
COMMENT ON FUNCTION carbonlake.files IS 'lists the data files of a lake table, with their indexes';

CREATE FUNCTION carbonlake.verify(tbl pg_catalog.regclass)
  RETURNS TABLE (path pg_catalog.text, fault pg_catalog.text)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_verify';
COMMENT ON FUNCTION carbonlake.verify IS
  'reads every data file of a lake table, and returns a row for each fault';

CREATE FUNCTION carbonlake.partitions(tbl pg_catalog.regclass)
  RETURNS TABLE (partition pg_catalog.jsonb, predicate pg_catalog.text, num_files bigint,
                 num_rows bigint, num_deleted_rows bigint, size_bytes bigint)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_partitions';
COMMENT ON FUNCTION carbonlake.partitions IS
  'lists the partitions that the data files of a lake table belong to, with their sizes';
