# Above READ COMMITTED, changing a data file that another transaction has changed is error 40001.

setup
{
  CREATE TABLE owners (id int PRIMARY KEY);
  INSERT INTO owners VALUES (1), (2), (3);
  CREATE TABLE accounts (id int REFERENCES owners ON DELETE CASCADE, balance int) USING carbonlake;
  INSERT INTO accounts VALUES (1, 100), (2, 100);
}
setup { INSERT INTO accounts VALUES (3, 100); }
teardown { DROP TABLE accounts, owners; }

session one
setup { SET client_min_messages = warning; }
step one_begin { BEGIN; }
step one_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_look { SELECT sum(balance) FROM accounts; }
step one_update { UPDATE accounts SET balance = 0 WHERE id = 1; }
step one_insert { INSERT INTO accounts VALUES (1, 5); }
step one_commit { COMMIT; }
step one_abort { ROLLBACK; }

session two
setup { SET client_min_messages = warning; }
step two_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM owners; }
step two_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_look { SELECT sum(balance) FROM accounts; }
step two_update { UPDATE accounts SET balance = balance + 1 WHERE id = 1; }
step two_update_other_file { UPDATE accounts SET balance = 0 WHERE id = 3; }
step two_delete { DELETE FROM accounts; }
step two_lock { SELECT balance FROM accounts WHERE id = 1 FOR UPDATE; }
step two_cascade { DELETE FROM owners WHERE id = 1; }
step two_cursor { BEGIN; DECLARE c CURSOR FOR SELECT * FROM accounts WHERE id = 1; FETCH c; }
step two_rescan { SELECT count(ctid) FROM accounts; }
step two_current { DELETE FROM accounts WHERE CURRENT OF c; }
step two_commit { COMMIT; }

permutation two_begin one_update two_look two_update two_commit two_look
permutation two_begin one_update two_delete two_commit two_look
permutation two_begin one_update two_lock two_commit
permutation two_begin one_begin one_update two_update one_commit two_commit two_look
permutation two_begin one_begin one_update two_update one_abort two_commit two_look

# Other files, and new rows, are no conflict.
permutation two_begin one_update two_update_other_file two_look two_commit two_look
permutation two_begin one_insert two_delete two_commit two_look

# A cascade must not miss a row that the snapshot does not show.
permutation two_begin one_insert two_cascade two_commit two_look
permutation one_begin one_update two_cascade one_commit two_look

# Nor may a cursor delete a row that has a newer version, at any level.
permutation two_cursor one_update two_current two_commit two_look
permutation two_cursor one_update two_rescan two_current two_commit two_look

# Write skew: each has read what the other changes.
permutation one_serializable two_serializable one_look two_look one_update two_update_other_file
  one_commit two_commit two_look
