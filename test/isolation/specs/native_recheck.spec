# A statement that waits for a heap row fetches the joined lake row again, by its TID.

setup
{
  CREATE TABLE accounts (id int PRIMARY KEY, balance int);
  INSERT INTO accounts VALUES (1, 0), (2, 0), (3, 0);
  CREATE TABLE credits (id int REFERENCES accounts, amount int, note text) USING carbonlake;
  INSERT INTO credits VALUES (2, 20, 'two'), (1, 10, 'one');
}
teardown { DROP TABLE credits, accounts; }

session one
setup { BEGIN; }
step one_update { UPDATE accounts SET balance = balance + 1; }
step one_insert { INSERT INTO credits VALUES (3, 30, 'three'); }
step one_commit { COMMIT; }

session two
setup { BEGIN; }
step two_insert { INSERT INTO credits VALUES (3, 30, 'pending'); }
step two_update
{
  WITH changed AS (
    UPDATE accounts a SET balance = balance + amount FROM credits c WHERE a.id = c.id
    RETURNING a.id, balance, note)
  SELECT * FROM changed ORDER BY id;
}
step two_lock
{
  SELECT id, balance, note FROM accounts a JOIN credits USING (id) ORDER BY id FOR UPDATE OF a;
}
step two_delete { DELETE FROM accounts WHERE id = 3; }
teardown { ROLLBACK; }

permutation two_insert one_update two_update one_commit
permutation one_update two_lock one_commit

# A pending row's foreign key holds off the deletion of the row that it refers to.
permutation one_insert two_delete one_commit
