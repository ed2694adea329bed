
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
