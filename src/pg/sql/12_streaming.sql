
-- The row tail of all streaming tables. Like the catalog, the library reads and writes it directly,
-- and pg_dump leaves it out: its rows are dumped as those of their tables.
CREATE TABLE carbonlake.native_tail (
  table_uuid pg_catalog.uuid,
  position bigint,
  first_position bigint NOT NULL,
  stored_at pg_catalog.timestamptz NOT NULL,
  content pg_catalog.bytea NOT NULL,
  PRIMARY KEY (table_uuid, position)
) USING heap WITH (vacuum_truncate = off);
COMMENT ON TABLE carbonlake.native_tail IS
  'Internal: the rows of streaming lake tables that are in no data file yet';
ALTER TABLE carbonlake.native_tail ALTER content SET STATISTICS 0;
REVOKE ALL ON carbonlake.native_tail FROM PUBLIC;
ALTER TABLE carbonlake.native_tail ENABLE ROW LEVEL SECURITY;
CREATE TRIGGER skip_replicated BEFORE INSERT OR UPDATE OR DELETE ON carbonlake.native_tail
  FOR EACH ROW EXECUTE FUNCTION carbonlake.skip_row();
ALTER TABLE carbonlake.native_tail ENABLE REPLICA TRIGGER skip_replicated;

CREATE FUNCTION carbonlake.flush(tbl pg_catalog.regclass) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_flush';
COMMENT ON FUNCTION carbonlake.flush(pg_catalog.regclass) IS
  'puts the waiting rows of a streaming lake table in data files, and returns their number';
