# Writers of a foreign table never wait. Appends always commit, and of two changes to one file the
# second fails.

# A released table's folder is new each time.
setup
{
  CREATE TABLE lake USING carbonlake AS SELECT a, 0 AS n FROM generate_series(1, 2) a;
  CREATE TABLE heap (a int);
}
setup { DO $$ BEGIN PERFORM carbonlake.release('lake'); END $$; }
teardown { DROP FOREIGN TABLE lake; DROP TABLE heap; }

session one
setup { SET client_min_messages = warning; }
step one_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step one_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_insert { INSERT INTO lake VALUES (10, 0); INSERT INTO heap VALUES (10); }
step one_update { UPDATE lake SET n = n + 1 WHERE a = 1; INSERT INTO heap VALUES (1); }
step one_read
{
  SELECT ARRAY(SELECT t FROM lake t ORDER BY a) AS lake, ARRAY(SELECT a FROM heap ORDER BY a) AS heap;
}
step one_commit { COMMIT; }

session two
setup { SET client_min_messages = warning; }
step two_begin { BEGIN; }
step two_insert { INSERT INTO lake VALUES (20, 0); }
step two_update { UPDATE lake SET n = n + 100 WHERE a = 1; }
step two_delete { DELETE FROM lake WHERE a = 2; }
step two_commit { COMMIT; }

# Nothing shows before its commit, and each statement sees the newest version.
permutation one_committed two_begin one_insert two_insert two_delete one_read two_commit one_read one_commit one_read
permutation one_repeatable one_insert two_insert two_delete one_read one_commit one_read

# An append does not conflict with an update, after which a transaction stays at its version.
permutation one_committed one_update two_insert one_read one_commit one_read

# An update starts from the version of its own statement, and not from that of an earlier insert.
permutation one_committed one_insert two_update one_update one_commit one_read

# The loser's other changes are rolled back with it.
permutation one_committed one_update two_update one_commit one_read
permutation one_committed one_update two_delete one_commit one_read
permutation one_repeatable one_read two_update one_update one_commit one_read

permutation one_serializable one_read one_insert one_commit
