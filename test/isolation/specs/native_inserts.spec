# Inserters do not wait for each other, and a reader sees a transaction whole or not at all.

setup
{
  CREATE TABLE lake (a int) USING carbonlake;
  CREATE TABLE heap (a int);
}
teardown { DROP TABLE lake, heap; }

session one
step one_committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step one_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_insert { INSERT INTO lake VALUES (1); INSERT INTO heap VALUES (1); }
step one_snapshot { SELECT count(*) FROM heap; }
step one_read
{
  SELECT ARRAY(SELECT a FROM lake ORDER BY a) AS lake, ARRAY(SELECT a FROM heap ORDER BY a) AS heap;
}
step one_commit { COMMIT; }

session two
step two_begin { BEGIN; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_insert { INSERT INTO lake VALUES (2); INSERT INTO heap VALUES (2); }
step two_truncate { TRUNCATE lake; }
step two_commit { COMMIT; }

permutation one_committed two_begin one_insert two_insert one_read two_commit one_read one_commit
permutation one_repeatable two_begin one_insert two_insert two_commit one_read one_commit one_read
permutation one_serializable two_serializable one_insert two_insert two_commit one_commit one_read

# TRUNCATE waits for an inserter, and then removes its rows too.
permutation one_committed one_insert two_truncate one_commit one_read

# A reader that waited for TRUNCATE sees what came after it.
permutation one_insert two_begin two_truncate two_insert one_read two_commit

# An older snapshot still sees what TRUNCATE removed, and its commit does not bring that back.
permutation two_insert one_repeatable one_snapshot two_truncate one_insert one_read one_commit one_read
