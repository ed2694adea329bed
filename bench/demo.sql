-- The demo's rows. Hashing makes them look random, and the same in every run.
CREATE FUNCTION pick(key integer, salt integer, choices integer) RETURNS integer
  IMMUTABLE RETURN abs(hashint4(key * 16 + salt) % choices);

CREATE VIEW generated_sales AS
SELECT i::bigint AS order_id,
       DATE '2024-01-01' + pick(i, 1, 730) AS order_date,
       'Country ' || pick(i, 2, 40) AS country,
       'City ' || pick(i, 2, 40) || '-' || pick(i, 3, 25) AS city,
       'Product ' || pick(i, 4, 2000) AS product,
       (ARRAY['web', 'app', 'store', 'phone'])[1 + pick(i, 5, 4)] AS channel,
       1 + pick(i, 6, 20) AS quantity,
       (pick(i, 7, 100000) * 0.01)::numeric(10, 2) AS amount
FROM generate_series(1, current_setting('demo.rows')::integer) AS i;
