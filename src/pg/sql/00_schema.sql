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
