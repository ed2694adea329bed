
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
