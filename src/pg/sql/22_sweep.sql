
CREATE FUNCTION carbonlake.sweep(dry_run boolean DEFAULT false) RETURNS SETOF pg_catalog.text
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_sweep';
COMMENT ON FUNCTION carbonlake.sweep IS
  'removes the default locations of dropped databases, and returns their paths';
REVOKE ALL ON FUNCTION carbonlake.sweep FROM PUBLIC;
