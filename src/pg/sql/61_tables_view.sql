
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
