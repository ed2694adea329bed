
CREATE FUNCTION carbonlake.describe(tbl pg_catalog.regclass)
  RETURNS TABLE (location pg_catalog.text, version bigint, num_rows bigint, num_files bigint,
                 size_bytes bigint)
  LANGUAGE c STABLE STRICT ROWS 1 COST 1000 AS 'MODULE_PATHNAME', 'carbonlake_describe';
COMMENT ON FUNCTION carbonlake.describe(pg_catalog.regclass) IS
  'Internal: the row of carbonlake.tables for one table, if the user may see it';

CREATE VIEW carbonlake.tables AS
  SELECT c.oid::pg_catalog.regclass AS table_name, d.*
  FROM pg_catalog.pg_class c, LATERAL carbonlake.describe(c.oid) d
  WHERE c.relkind OPERATOR(pg_catalog.=) 'f'
     OR c.relam OPERATOR(pg_catalog.=)
        (SELECT a.oid FROM pg_catalog.pg_am a WHERE a.amname OPERATOR(pg_catalog.=) 'carbonlake');
COMMENT ON VIEW carbonlake.tables IS
  'The lake tables on which the user has a privilege, as of their latest visible commit';
GRANT SELECT ON carbonlake.tables TO PUBLIC;
