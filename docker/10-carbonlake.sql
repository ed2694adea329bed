-- Runs once, when the image makes a new cluster. The server restarts afterwards.
ALTER SYSTEM SET shared_preload_libraries = 'carbonlake';
CREATE EXTENSION carbonlake;
