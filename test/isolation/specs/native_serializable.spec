# Each transaction reads one table and writes the other, so no serial order explains both.

setup
{
  CREATE TABLE first (a int) USING carbonlake;
  CREATE TABLE second (a int) USING carbonlake;
}
teardown { DROP TABLE first, second; }

session one
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_read { SELECT count(*) FROM first; }
step one_write { INSERT INTO second VALUES (1); }
step one_write_own { INSERT INTO first VALUES (1); }
step one_commit { COMMIT; }

session two
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_read { SELECT count(*) FROM second; }
step two_write { INSERT INTO first VALUES (2); }
step two_write_own { INSERT INTO second VALUES (2); }
step two_commit { COMMIT; }

# The second read comes before the first write, while it is pending, or after its commit.
permutation one_read two_read one_write two_write one_commit two_commit
permutation one_read one_write two_read two_write one_commit two_commit
permutation two_write one_read one_write one_commit two_read two_commit

# Transactions on different tables do not conflict through the catalog that they share.
permutation one_read two_read one_write_own two_write_own one_commit two_commit
