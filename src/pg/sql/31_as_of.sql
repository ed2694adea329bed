
-- Past versions as tables.

CREATE FUNCTION carbonlake.as_of_support(internal) RETURNS internal
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_as_of_support';
COMMENT ON FUNCTION carbonlake.as_of_support IS 'Internal: plans as_of as a scan of its table';

-- The last argument is a column, which ties it to a scan. VOLATILE keeps the planner from copying it.
CREATE FUNCTION carbonlake.at_version(bigint, timestamptz, internal) RETURNS boolean
  LANGUAGE c VOLATILE PARALLEL RESTRICTED SUPPORT carbonlake.as_of_support
  AS 'MODULE_PATHNAME', 'carbonlake_at_version';
COMMENT ON FUNCTION carbonlake.at_version IS
  'Internal: names, in a plan, the version that a scan reads';

CREATE FUNCTION carbonlake.as_of(
    tbl anyelement, version bigint DEFAULT NULL, at timestamptz DEFAULT NULL)
  RETURNS SETOF anyelement LANGUAGE c STABLE PARALLEL RESTRICTED SUPPORT carbonlake.as_of_support
  AS 'MODULE_PATHNAME', 'carbonlake_as_of';
COMMENT ON FUNCTION carbonlake.as_of IS 'returns the rows of a lake table at a version or a time';
