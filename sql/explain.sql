-- What EXPLAIN says of the work that the core and PostgreSQL each do.
CREATE TABLE orders (id int, city text, amount numeric(8, 2), note text)
  USING carbonlake WITH (sort_columns = 'city', blocklet_rows = 100);
INSERT INTO orders SELECT i, 'city ' || i % 4, i / 4.0, 'note ' || i FROM generate_series(1, 400) i;

EXPLAIN (COSTS OFF) SELECT id FROM orders WHERE city = 'city 1' AND length(reverse(note)) = 6;
EXPLAIN (COSTS OFF)
SELECT city, sum(amount * 2) FROM orders WHERE id > 5 GROUP BY city ORDER BY 2 DESC, 1 LIMIT 2;
SELECT city, sum(amount * 2) FROM orders WHERE id > 5 GROUP BY city ORDER BY 2 DESC, 1 LIMIT 2;
EXPLAIN (COSTS OFF, VERBOSE) SELECT count(*) + 1 FROM orders o HAVING avg(o.id) > 1;

-- The number of bytes depends on the codec's version, and row counts' decimals on PostgreSQL's.
CREATE FUNCTION analyzed(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE line text;
BEGIN
  FOR line IN EXECUTE 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF) '
      || query LOOP
    RETURN NEXT regexp_replace(replace(line, '.00 ', ' '), 'Bytes Read: [1-9]\d*', 'Bytes Read: N');
  END LOOP;
END $$;
SELECT analyzed($$SELECT id FROM orders WHERE city = 'city 1' AND length(reverse(note)) = 6$$);

SET carbonlake.enable_pushdown = off;
EXPLAIN (COSTS OFF) SELECT count(*) FROM orders WHERE city = 'city 1';
RESET carbonlake.enable_pushdown;

DROP FUNCTION analyzed;
DROP TABLE orders;
