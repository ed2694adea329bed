
-- Bulk loads.

CREATE FUNCTION carbonlake.load(
    tbl pg_catalog.regclass, path pg_catalog.text, overwrite boolean DEFAULT false,
    options pg_catalog.jsonb DEFAULT '{}')
  RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_load';
COMMENT ON FUNCTION carbonlake.load IS
  'loads CSV or Parquet files into a lake table, and returns the number of rows';

-- The library writes this table directly, by column position.
CREATE TABLE carbonlake.rejected_rows (
  table_name pg_catalog.regclass NOT NULL,
  loaded_at pg_catalog.timestamptz NOT NULL,
  loaded_by pg_catalog.regrole NOT NULL,
  file pg_catalog.text NOT NULL,
  line bigint NOT NULL,
  column_name pg_catalog.text,
  error pg_catalog.text NOT NULL,
  content pg_catalog.text
) USING heap;
COMMENT ON TABLE carbonlake.rejected_rows IS 'The bad rows that the user''s loads have skipped';

-- The rows come from files that even a table's owner may have no right to read.
REVOKE ALL ON carbonlake.rejected_rows FROM PUBLIC;
GRANT SELECT, DELETE ON carbonlake.rejected_rows TO PUBLIC;
ALTER TABLE carbonlake.rejected_rows ENABLE ROW LEVEL SECURITY;
CREATE POLICY loader_reads ON carbonlake.rejected_rows FOR SELECT
  USING (pg_catalog.pg_has_role(loaded_by::pg_catalog.oid, 'USAGE'));
CREATE POLICY loader_deletes ON carbonlake.rejected_rows FOR DELETE
  USING (pg_catalog.pg_has_role(loaded_by::pg_catalog.oid, 'USAGE'));

ALTER TABLE carbonlake.rejected_rows REPLICA IDENTITY FULL;
CREATE TRIGGER skip_replicated BEFORE INSERT OR UPDATE OR DELETE ON carbonlake.rejected_rows
  FOR EACH ROW EXECUTE FUNCTION carbonlake.skip_row();
ALTER TABLE carbonlake.rejected_rows ENABLE REPLICA TRIGGER skip_replicated;
