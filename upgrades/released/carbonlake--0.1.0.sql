\echo Use "CREATE EXTENSION carbonlake" to load this file. \quit

-- The schema may exist already, and its owner could add functions that others would take for ours.
DO $$
BEGIN
  IF NOT (SELECT r.rolsuper OR r.rolname OPERATOR(pg_catalog.=) current_user
          FROM pg_catalog.pg_namespace n
          JOIN pg_catalog.pg_roles r ON r.oid OPERATOR(pg_catalog.=) n.nspowner
          WHERE n.nspname OPERATOR(pg_catalog.=) 'carbonlake') THEN
    RAISE insufficient_privilege USING
      MESSAGE = 'schema "carbonlake" belongs to a role that is not a superuser',
      HINT = 'Drop or rename the schema.';
  END IF;
END $$;

GRANT USAGE ON SCHEMA carbonlake TO PUBLIC;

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

-- Foreign tables.

CREATE FUNCTION carbonlake.fdw_handler() RETURNS fdw_handler
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_fdw_handler';
COMMENT ON FUNCTION carbonlake.fdw_handler IS 'Internal: the handler of the foreign-data wrapper';

CREATE FUNCTION carbonlake.fdw_validator(text[], oid) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_fdw_validator';
COMMENT ON FUNCTION carbonlake.fdw_validator IS
  'Internal: checks the options of the foreign-data wrapper';

CREATE FOREIGN DATA WRAPPER carbonlake
  HANDLER carbonlake.fdw_handler VALIDATOR carbonlake.fdw_validator;
COMMENT ON FOREIGN DATA WRAPPER carbonlake IS 'Delta tables and Parquet files';

-- The server holds no credentials, and naming a path on it takes pg_read_server_files.
CREATE SERVER carbonlake FOREIGN DATA WRAPPER carbonlake;
COMMENT ON SERVER carbonlake IS 'Delta tables and Parquet files at local paths';
GRANT USAGE ON FOREIGN SERVER carbonlake TO PUBLIC;

CREATE FUNCTION carbonlake.check_foreign_table() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_check_foreign_table';
COMMENT ON FUNCTION carbonlake.check_foreign_table IS
  'Internal: compares a new foreign table with its data';

CREATE EVENT TRIGGER carbonlake_check_foreign_table ON ddl_command_end
  WHEN TAG IN ('CREATE FOREIGN TABLE') EXECUTE FUNCTION carbonlake.check_foreign_table();
ALTER EVENT TRIGGER carbonlake_check_foreign_table ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER carbonlake_check_foreign_table IS
  'Internal: see carbonlake.check_foreign_table()';

CREATE FUNCTION carbonlake.check_server_use() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_check_server_use';
COMMENT ON FUNCTION carbonlake.check_server_use IS
  'Internal: checks USAGE when a foreign table''s options change, and keeps used servers'' names';

CREATE EVENT TRIGGER carbonlake_check_server_use ON ddl_command_end
  WHEN TAG IN ('ALTER FOREIGN TABLE', 'ALTER TABLE', 'ALTER SERVER')
  EXECUTE FUNCTION carbonlake.check_server_use();
ALTER EVENT TRIGGER carbonlake_check_server_use ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER carbonlake_check_server_use IS
  'Internal: see carbonlake.check_server_use()';

CREATE FUNCTION carbonlake.attach(
    name text, location text, version bigint DEFAULT NULL, server text DEFAULT NULL)
  RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_attach';
COMMENT ON FUNCTION carbonlake.attach IS
  'creates a foreign table, with inferred columns, over a Delta table or Parquet files';

CREATE FUNCTION carbonlake.refresh(tbl regclass) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_refresh';
COMMENT ON FUNCTION carbonlake.refresh IS 'brings the columns of a foreign table up to date';

CREATE FUNCTION carbonlake.convert(
    location text, server text DEFAULT NULL, columns text DEFAULT NULL)
  RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_convert';
COMMENT ON FUNCTION carbonlake.convert IS
  'gives a folder of Parquet files a Delta log, and returns the number of files';

-- Moving tables between engines and servers.

CREATE FUNCTION carbonlake.adopt(
    name text, location text, server text DEFAULT NULL, force boolean DEFAULT false)
  RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_adopt';
COMMENT ON FUNCTION carbonlake.adopt IS 'makes an existing Delta table a native lake table';

CREATE FUNCTION carbonlake.release(tbl regclass) RETURNS void
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_release';
COMMENT ON FUNCTION carbonlake.release IS
  'turns a native lake table into a foreign one, which other engines may write';

CREATE FUNCTION carbonlake.reclaim(tbl regclass) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_reclaim';
COMMENT ON FUNCTION carbonlake.reclaim(regclass) IS
  'makes this server the owner of a native lake table, and returns 1 if it was not';

CREATE FUNCTION carbonlake.reclaim() RETURNS bigint
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_reclaim_all';
COMMENT ON FUNCTION carbonlake.reclaim() IS
  'makes this server the owner of all the user''s native lake tables, and returns how many it took';

CREATE FUNCTION carbonlake.sweep(dry_run boolean DEFAULT false) RETURNS SETOF pg_catalog.text
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'carbonlake_sweep';
COMMENT ON FUNCTION carbonlake.sweep IS
  'removes the default locations of dropped databases, and returns their paths';
REVOKE ALL ON FUNCTION carbonlake.sweep FROM PUBLIC;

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

-- Pre-aggregates.

-- In the expressions, $1 stands for the first of the columns, and so on. The library reads and
-- writes this table directly, by column position.
CREATE TABLE carbonlake.preaggregate_definitions (
  tbl pg_catalog.regclass,
  name pg_catalog.name,
  columns pg_catalog.text[] NOT NULL,
  group_by pg_catalog.text[] NOT NULL,
  measures pg_catalog.text[] NOT NULL,
  PRIMARY KEY (tbl, name)
) USING heap;
COMMENT ON TABLE carbonlake.preaggregate_definitions IS
  'Internal: the pre-aggregates of lake tables, in the form that pg_dump keeps';
SELECT pg_catalog.pg_extension_config_dump('carbonlake.preaggregate_definitions', '');

-- Whoever dumps a database reads the table, and whoever restores one fills it. Like the definitions
-- of indexes, its rows are public.
REVOKE ALL ON carbonlake.preaggregate_definitions FROM PUBLIC;
GRANT SELECT, INSERT ON carbonlake.preaggregate_definitions TO PUBLIC;

CREATE FUNCTION carbonlake.check_preaggregate() RETURNS pg_catalog.trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_check_preaggregate';
COMMENT ON FUNCTION carbonlake.check_preaggregate() IS
  'Internal: lets only the owner of a table change its pre-aggregates, and only to valid ones';
REVOKE ALL ON FUNCTION carbonlake.check_preaggregate() FROM PUBLIC;
CREATE TRIGGER check_row AFTER INSERT OR UPDATE OR DELETE ON carbonlake.preaggregate_definitions
  FOR EACH ROW EXECUTE FUNCTION carbonlake.check_preaggregate();
CREATE TRIGGER skip_replicated
  BEFORE INSERT OR UPDATE OR DELETE ON carbonlake.preaggregate_definitions
  FOR EACH ROW EXECUTE FUNCTION carbonlake.skip_row();
ALTER TABLE carbonlake.preaggregate_definitions ENABLE REPLICA TRIGGER skip_replicated;

CREATE FUNCTION carbonlake.preaggregate(
    tbl pg_catalog.regclass, name pg_catalog.text,
    group_by pg_catalog.text[] DEFAULT '{}', measures pg_catalog.text[] DEFAULT '{}')
  RETURNS pg_catalog.void LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_preaggregate';
COMMENT ON FUNCTION carbonlake.preaggregate IS
  'keeps partial aggregates for each file of a lake table, which the planner then uses';

CREATE FUNCTION carbonlake.drop_preaggregate(tbl pg_catalog.regclass, name pg_catalog.text)
  RETURNS pg_catalog.void LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_drop_preaggregate';
COMMENT ON FUNCTION carbonlake.drop_preaggregate IS 'removes a pre-aggregate of a lake table';

CREATE FUNCTION carbonlake.describe_preaggregate(tbl pg_catalog.regclass, name pg_catalog.name)
  RETURNS TABLE (group_by pg_catalog.text[], measures pg_catalog.text[], num_files bigint,
                 size_bytes bigint)
  LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'carbonlake_describe_preaggregate';
COMMENT ON FUNCTION carbonlake.describe_preaggregate IS
  'Internal: a row of carbonlake.preaggregates, if the user may see it';

CREATE VIEW carbonlake.preaggregates AS
  SELECT p.tbl AS table_name, p.name::pg_catalog.text AS name, d.*
  FROM carbonlake.preaggregate_definitions p,
       LATERAL carbonlake.describe_preaggregate(p.tbl, p.name) d;
COMMENT ON VIEW carbonlake.preaggregates IS
  'The pre-aggregates of the lake tables that the user may read';
GRANT SELECT ON carbonlake.preaggregates TO PUBLIC;
-- Replacing rows, and aggregating over partitions.

CREATE FUNCTION carbonlake.overwrite(
    tbl pg_catalog.regclass, query pg_catalog.text, replace_where pg_catalog.text DEFAULT NULL,
    dynamic boolean DEFAULT false)
  RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_overwrite';
COMMENT ON FUNCTION carbonlake.overwrite IS
  'replaces all rows of a lake table, or some, with those of a query, and returns their number';

CREATE AGGREGATE carbonlake.merge_moments(double precision[]) (
  SFUNC = pg_catalog.float8_combine, STYPE = double precision[], INITCOND = '{0,0,0}',
  PARALLEL = SAFE);
COMMENT ON AGGREGATE carbonlake.merge_moments(double precision[]) IS
  'Internal: combines the counts, sums and squared deviations of partitions, for a variance';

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

-- Running and finished maintenance.

CREATE FUNCTION carbonlake.running_tasks()
  RETURNS TABLE (pid integer, table_name pg_catalog.regclass, operation pg_catalog.text,
                 phase pg_catalog.text, started_at pg_catalog.timestamptz,
                 files_done bigint, files_total bigint, bytes_done bigint, bytes_total bigint,
                 rows_done bigint, rows_skipped bigint)
  LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'carbonlake_running_tasks';
COMMENT ON FUNCTION carbonlake.running_tasks IS 'Internal: the rows of carbonlake.progress';

CREATE VIEW carbonlake.progress AS SELECT * FROM carbonlake.running_tasks();
COMMENT ON VIEW carbonlake.progress IS
  'The loads and maintenance that are running in this database, if the user may watch them';
GRANT SELECT ON carbonlake.progress TO PUBLIC;

-- The library reads and writes this table directly, by column position.
CREATE TABLE carbonlake.maintenance_journal (
  relid pg_catalog.oid,
  operation pg_catalog.text COLLATE pg_catalog."C",
  finished_at pg_catalog.timestamptz,
  pid integer,
  started_at pg_catalog.timestamptz NOT NULL,
  automatic boolean NOT NULL,
  files_removed bigint NOT NULL,
  files_added bigint NOT NULL,
  num_rows bigint NOT NULL,
  size_bytes bigint NOT NULL,
  error pg_catalog.text,
  PRIMARY KEY (relid, operation, finished_at, pid)
) USING heap;
COMMENT ON TABLE carbonlake.maintenance_journal IS
  'Internal: the rows of carbonlake.maintenance_log';
REVOKE ALL ON carbonlake.maintenance_journal FROM PUBLIC;
ALTER TABLE carbonlake.maintenance_journal ENABLE ROW LEVEL SECURITY;
CREATE TRIGGER skip_replicated BEFORE INSERT OR UPDATE OR DELETE ON carbonlake.maintenance_journal
  FOR EACH ROW EXECUTE FUNCTION carbonlake.skip_row();
ALTER TABLE carbonlake.maintenance_journal ENABLE REPLICA TRIGGER skip_replicated;

-- An error may quote a table's values, so only its owner sees the entries.
CREATE VIEW carbonlake.maintenance_log WITH (security_barrier) AS
  SELECT j.relid::pg_catalog.regclass AS table_name, j.operation COLLATE pg_catalog."default",
         j.automatic, j.started_at, j.finished_at, j.files_removed, j.files_added, j.num_rows,
         j.size_bytes, j.error
  FROM carbonlake.maintenance_journal j
  JOIN pg_catalog.pg_class c ON c.oid OPERATOR(pg_catalog.=) j.relid
  WHERE pg_catalog.pg_has_role(c.relowner, 'USAGE');
COMMENT ON VIEW carbonlake.maintenance_log IS
  'The latest loads and maintenance of the lake tables that the user owns';
GRANT SELECT ON carbonlake.maintenance_log TO PUBLIC;

CREATE FUNCTION carbonlake.describe(tbl pg_catalog.regclass)
  RETURNS TABLE (location pg_catalog.text, version bigint, num_rows bigint, num_files bigint,
                 size_bytes bigint, tail_rows bigint)
  LANGUAGE c STABLE STRICT ROWS 1 COST 1000 AS 'MODULE_PATHNAME', 'carbonlake_describe';
COMMENT ON FUNCTION carbonlake.describe(pg_catalog.regclass) IS
  'Internal: the row of carbonlake.tables for one table, if the user may see it';

CREATE FUNCTION carbonlake.maintenance_due(tbl pg_catalog.regclass) RETURNS pg_catalog.text[]
  LANGUAGE c STABLE STRICT COST 10000 AS 'MODULE_PATHNAME', 'carbonlake_maintenance_due';
COMMENT ON FUNCTION carbonlake.maintenance_due(pg_catalog.regclass) IS
  'Internal: the tasks that a table needs, if the user owns it';

CREATE VIEW carbonlake.tables AS
  SELECT c.oid::pg_catalog.regclass AS table_name, d.*,
         carbonlake.maintenance_due(c.oid) AS maintenance_due,
         (SELECT pg_catalog.max(l.finished_at) FROM carbonlake.maintenance_log l
          WHERE l.table_name::pg_catalog.oid OPERATOR(pg_catalog.=) c.oid AND l.error IS NULL
            AND l.operation OPERATOR(pg_catalog.<>) 'load') AS maintained_at,
         (SELECT pg_catalog.format('%s: %s', operation, error)
          FROM (SELECT DISTINCT ON (l.operation) l.* FROM carbonlake.maintenance_log l
                WHERE l.table_name::pg_catalog.oid OPERATOR(pg_catalog.=) c.oid
                ORDER BY l.operation, l.finished_at DESC) latest
          WHERE error IS NOT NULL ORDER BY finished_at DESC LIMIT 1) AS maintenance_error
  FROM pg_catalog.pg_class c, LATERAL carbonlake.describe(c.oid) d
  WHERE c.relkind OPERATOR(pg_catalog.=) 'f'
     OR c.relam OPERATOR(pg_catalog.=)
        (SELECT a.oid FROM pg_catalog.pg_am a WHERE a.amname OPERATOR(pg_catalog.=) 'carbonlake');
COMMENT ON VIEW carbonlake.tables IS
  'The lake tables on which the user has a privilege, as of their latest visible commit';
GRANT SELECT ON carbonlake.tables TO PUBLIC;
