
-- Types.

CREATE FUNCTION carbonlake.guard_stored_types() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'carbonlake_guard_stored_types';
COMMENT ON FUNCTION carbonlake.guard_stored_types IS
  'refuses changes to a type that would alter the meaning of rows in lake tables';

CREATE EVENT TRIGGER carbonlake_guard_stored_types ON ddl_command_start
  WHEN TAG IN ('ALTER TYPE', 'ALTER TABLE', 'ALTER FOREIGN TABLE', 'ALTER VIEW',
               'ALTER MATERIALIZED VIEW')
  EXECUTE FUNCTION carbonlake.guard_stored_types();
ALTER EVENT TRIGGER carbonlake_guard_stored_types ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER carbonlake_guard_stored_types IS
  'refuses changes to a type that would alter the meaning of rows in lake tables';
