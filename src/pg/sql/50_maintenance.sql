
-- Compaction, vacuum and erasure.

CREATE FUNCTION carbonlake.compact(
    tbl pg_catalog.regclass, mode pg_catalog.text DEFAULT 'minor',
    partitions pg_catalog.jsonb DEFAULT NULL,
    OUT files_removed bigint, OUT files_added bigint, OUT num_rows bigint, OUT size_bytes bigint)
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_compact';
COMMENT ON FUNCTION carbonlake.compact IS
  'merges the small files of a lake table (minor), or sorts and indexes all its rows anew (major)';

CREATE FUNCTION carbonlake.vacuum(
    tbl pg_catalog.regclass, retain interval DEFAULT NULL, dry_run boolean DEFAULT false,
    force boolean DEFAULT false)
  RETURNS SETOF pg_catalog.text LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'carbonlake_vacuum';
COMMENT ON FUNCTION carbonlake.vacuum IS
  'deletes the expired and orphaned files of a lake table, and returns their paths';

CREATE FUNCTION carbonlake.purge(
    tbl pg_catalog.regclass,
    OUT files_removed bigint, OUT files_added bigint, OUT num_rows bigint, OUT size_bytes bigint)
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_purge';
COMMENT ON FUNCTION carbonlake.purge IS
  'erases the deleted rows and dropped columns of a lake table for good, with all its history';
