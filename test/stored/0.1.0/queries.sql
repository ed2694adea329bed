-- After each query is a counter of EXPLAIN ANALYZE that must not be zero.
SELECT * FROM indexed WHERE region = 'région 2' AND id = 4150; -- Pages Skipped
SELECT * FROM indexed WHERE region IS NULL; -- Blocklets Skipped
SELECT * FROM indexed WHERE serial_number = 77; -- Index Lookups
SELECT id FROM indexed WHERE serial_number BETWEEN 4000 AND 4010; -- Index Lookups
SELECT id FROM indexed WHERE code = left(md5('70'), 6); -- Index Lookups
SELECT id FROM indexed WHERE note = repeat('long ', 60) || '3000'; -- Index Lookups
SELECT count(*) FROM indexed WHERE scattered = 4; -- Index Lookups
SELECT count(*) FROM indexed WHERE half IS NULL; -- Index Lookups
SELECT count(*) FROM indexed WHERE band = 3 AND half = 1; -- Index Lookups
SELECT path, band FROM indexed WHERE serial_number = 1234; -- Column Group Rows
SELECT band, count(*), sum(id) FROM indexed GROUP BY band; -- Files From Pre-aggregate
SELECT * FROM scalars WHERE flag AND small = 32767; -- Files Skipped
SELECT * FROM scalars WHERE wide < 0 AND day < '0001-01-01'; -- Column Group Rows
SELECT label, amount FROM altered WHERE id = 12; -- Files Skipped
SELECT * FROM divided WHERE label IS NULL; -- Files Skipped
SELECT * FROM divided WHERE at = '2025-03-01 01:02:03.5Z' AND n < 9; -- Files Skipped
SELECT * FROM divided WHERE id IN (5, 14); -- Files Skipped
SELECT * FROM divided WHERE id = 20; -- Files Skipped
SELECT count(*) FROM shared WHERE kind = 'k4'; -- Index Lookups
