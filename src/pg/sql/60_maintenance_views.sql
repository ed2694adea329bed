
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
