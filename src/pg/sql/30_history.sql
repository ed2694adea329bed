
-- Past versions.

CREATE FUNCTION carbonlake.history(tbl regclass)
  RETURNS TABLE (version bigint, committed_at timestamptz, operation text, username text,
                 parameters jsonb, metrics jsonb)
  LANGUAGE c STRICT STABLE ROWS 100 AS 'MODULE_PATHNAME', 'carbonlake_history';
COMMENT ON FUNCTION carbonlake.history IS 'lists the versions of a lake table, newest first';

CREATE FUNCTION carbonlake.changes(
    tbl anyelement, from_version bigint DEFAULT NULL, to_version bigint DEFAULT NULL,
    from_time timestamptz DEFAULT NULL, to_time timestamptz DEFAULT NULL)
  RETURNS TABLE (change text, data anyelement)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'carbonlake_changes';
COMMENT ON FUNCTION carbonlake.changes IS
  'lists the rows deleted and inserted between two versions of a lake table';

CREATE FUNCTION carbonlake.restore(
    tbl regclass, version bigint DEFAULT NULL, at timestamptz DEFAULT NULL)
  RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_restore';
COMMENT ON FUNCTION carbonlake.restore IS
  'gives a lake table the rows of an earlier version, and returns that version';
