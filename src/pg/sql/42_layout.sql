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
