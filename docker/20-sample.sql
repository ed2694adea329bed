-- A million generated sales, once on the server's disk and once in the object store.
\getenv endpoint SAMPLE_ENDPOINT
\getenv region SAMPLE_REGION
\getenv access_key_id SAMPLE_ACCESS_KEY_ID
\getenv secret_access_key SAMPLE_SECRET_ACCESS_KEY
\getenv location SAMPLE_LOCATION
\getenv rows SAMPLE_ROWS

CREATE SERVER lake FOREIGN DATA WRAPPER carbonlake
  OPTIONS (endpoint :'endpoint', region :'region', url_style 'path');
CREATE USER MAPPING FOR CURRENT_USER SERVER lake
  OPTIONS (access_key_id :'access_key_id', secret_access_key :'secret_access_key');

SET demo.rows = :rows;
\ir ../bench/demo.sql

CREATE TABLE sales USING carbonlake
  WITH (sort_columns = 'country, city', index_columns = 'order_id')
  AS TABLE generated_sales;
CREATE TABLE shared_sales USING carbonlake
  WITH (server = 'lake', location = :'location', sort_columns = 'country, city')
  AS TABLE sales;
ANALYZE sales, shared_sales;
