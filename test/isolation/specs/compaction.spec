# Compaction holds up only those who remove rows, and undoes nobody's change.

setup { CREATE TABLE lake USING carbonlake AS SELECT a, 0 AS n FROM generate_series(1, 2) a; }
setup { INSERT INTO lake VALUES (3, 0), (4, 0); CREATE TABLE heap (a int); }
teardown { DROP TABLE lake, heap; }

session one
setup { SET client_min_messages = warning; }
step one_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step one_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_insert { INSERT INTO lake VALUES (10, 0); }
step one_update { UPDATE lake SET n = n + 1 WHERE a = 1; }
step one_truncate { TRUNCATE lake; }
step one_write_heap { INSERT INTO heap VALUES (1); }
step one_compact { SELECT files_removed FROM carbonlake.compact('lake'); }
step one_read { SELECT ARRAY(SELECT t FROM lake t ORDER BY a) AS lake; }
step one_commit { COMMIT; }

session two
step two_begin { BEGIN; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_compact { SELECT files_removed, files_added FROM carbonlake.compact('lake'); }
step two_vacuum { SELECT count(*) FROM carbonlake.vacuum('lake', '0'); }
step two_commit { COMMIT; }

session three
step three_read_heap { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM heap; }
step three_commit { COMMIT; }

permutation two_begin two_compact one_read one_insert two_commit one_read
permutation one_committed one_insert two_compact one_commit one_read
permutation two_begin two_compact one_update two_commit one_read
permutation one_committed one_update two_compact one_commit one_read
permutation one_committed one_truncate two_compact one_commit one_read
permutation two_begin two_compact one_compact two_commit one_read

# An old snapshot still reads its files. It cannot change their rows.
permutation one_repeatable one_read two_compact two_vacuum one_read one_update one_commit

# Were compaction a write, the reader would be caught between it and a third transaction.
permutation three_read_heap one_serializable one_write_heap two_serializable two_compact two_commit one_read one_commit three_commit
