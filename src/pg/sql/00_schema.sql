\echo Use "CREATE EXTENSION carbonlake" to load this file. \quit

GRANT USAGE ON SCHEMA carbonlake TO PUBLIC;
