# Write skew through rows that wait in the tail is found, as through files.

setup
{
  CREATE TABLE east (a int) USING carbonlake WITH (flush_interval = '1 hour');
  CREATE TABLE west (a int) USING carbonlake WITH (flush_interval = '1 hour');
}
setup { INSERT INTO east SELECT generate_series(1, 600); }
teardown { DROP TABLE east, west; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_read_east { SELECT count(*) FROM east; }
step a_read_west { SELECT count(*) FROM west; }
step a_add_west { INSERT INTO west VALUES (0); }
step a_add_east { INSERT INTO east VALUES (0); }
step a_remove_east { DELETE FROM east WHERE a = 1; }
step a_commit { COMMIT; }

# Its backend has cached the rows of east.
session b
setup { SELECT count(*) FROM east; }
step b_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read_east { SELECT count(*) FROM east; }
step b_read_west { SELECT count(*) FROM west; }
step b_add_west { INSERT INTO west VALUES (0); }
step b_add_east { INSERT INTO east VALUES (0); }
step b_commit { COMMIT; }

# The second read comes before the first commit, or after it.
permutation b_begin a_read_east b_read_west a_add_west b_add_east a_commit b_commit
permutation b_begin b_add_east a_read_east a_add_west a_commit b_read_west b_commit
permutation b_begin b_read_east a_read_west a_remove_east b_add_west a_commit b_commit
permutation b_begin b_add_west a_read_west a_remove_east a_commit b_read_east b_commit

# Different tables do not conflict through the heap that they share.
permutation b_begin a_read_east b_read_west a_add_east b_add_west a_commit b_commit
