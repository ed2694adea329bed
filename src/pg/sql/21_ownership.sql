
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
