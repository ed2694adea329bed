
-- The catalog of native tables. The library reads and writes it directly, by column position.
-- It is not configuration, so pg_dump leaves it out: a restore creates each table anew.
CREATE TABLE carbonlake.native_tables (
  relid pg_catalog.oid PRIMARY KEY,
  table_uuid pg_catalog.uuid NOT NULL,
  owner_system bigint NOT NULL,
  owner_database pg_catalog.oid NOT NULL,
  owner_timeline bigint NOT NULL,
  default_location boolean NOT NULL,
  location pg_catalog.text NOT NULL,
  delta_id pg_catalog.text NOT NULL,
  server pg_catalog.text NOT NULL,
  outside_files boolean NOT NULL
) USING heap;
COMMENT ON TABLE carbonlake.native_tables IS
  'Internal: the identity, owner and folder of each native lake table';

CREATE TABLE carbonlake.native_commits (
  table_uuid pg_catalog.uuid,
  version bigint,
  num_rows bigint NOT NULL,
  num_files bigint NOT NULL,
  size_bytes bigint NOT NULL,
  same_rows boolean NOT NULL,
  actions pg_catalog.bytea NOT NULL,
  PRIMARY KEY (table_uuid, version)
) USING heap;
COMMENT ON TABLE carbonlake.native_commits IS
  'Internal: the Delta actions of each version of each native lake table, and the totals after it';

-- Row security without a policy shuts out pg_read_all_data, pg_write_all_data and default
-- privileges too.
REVOKE ALL ON carbonlake.native_tables, carbonlake.native_commits FROM PUBLIC;
ALTER TABLE carbonlake.native_tables ENABLE ROW LEVEL SECURITY;
ALTER TABLE carbonlake.native_commits ENABLE ROW LEVEL SECURITY;

-- A FOR ALL TABLES publication includes the catalog, whose rows mean nothing on a subscriber.
CREATE FUNCTION carbonlake.skip_row() RETURNS pg_catalog.trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_skip_row';
COMMENT ON FUNCTION carbonlake.skip_row() IS
  'Internal: keeps logical replication out of the catalog of native lake tables';
CREATE TRIGGER skip_replicated BEFORE INSERT OR UPDATE OR DELETE ON carbonlake.native_tables
  FOR EACH ROW EXECUTE FUNCTION carbonlake.skip_row();
CREATE TRIGGER skip_replicated BEFORE INSERT OR UPDATE OR DELETE ON carbonlake.native_commits
  FOR EACH ROW EXECUTE FUNCTION carbonlake.skip_row();
ALTER TABLE carbonlake.native_tables ENABLE REPLICA TRIGGER skip_replicated;
ALTER TABLE carbonlake.native_commits ENABLE REPLICA TRIGGER skip_replicated;

CREATE FUNCTION carbonlake.table_handler(pg_catalog.internal) RETURNS pg_catalog.table_am_handler
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_table_handler';
COMMENT ON FUNCTION carbonlake.table_handler(pg_catalog.internal) IS
  'Internal: the handler of the carbonlake access method';
CREATE ACCESS METHOD carbonlake TYPE TABLE HANDLER carbonlake.table_handler;
COMMENT ON ACCESS METHOD carbonlake IS 'Indexed Delta Lake tables';

-- A session's first DDL statement starts before the library is loaded, so no hook can see it.
CREATE FUNCTION carbonlake.ddl_event() RETURNS pg_catalog.event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_ddl_event';
COMMENT ON FUNCTION carbonlake.ddl_event() IS
  'Internal: takes the options of lake tables, and refuses DDL that they do not support';
CREATE EVENT TRIGGER carbonlake_ddl_start ON ddl_command_start
  EXECUTE FUNCTION carbonlake.ddl_event();
CREATE EVENT TRIGGER carbonlake_ddl_end ON ddl_command_end
  EXECUTE FUNCTION carbonlake.ddl_event();
ALTER EVENT TRIGGER carbonlake_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER carbonlake_ddl_end ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER carbonlake_ddl_start IS 'Internal: see carbonlake.ddl_event()';
COMMENT ON EVENT TRIGGER carbonlake_ddl_end IS 'Internal: see carbonlake.ddl_event()';
