# Under READ COMMITTED, those who change or lock rows take turns. Readers and inserters pass.

setup
{
  SET client_min_messages = warning;
  CREATE TABLE accounts (id int, balance int) USING carbonlake;
  INSERT INTO accounts VALUES (1, 100), (2, 100), (3, 100);
  CREATE TABLE receipts (amount int);
}
teardown { DROP TABLE accounts, receipts; }

session one
setup { SET client_min_messages = warning; BEGIN; }
step one_update { UPDATE accounts SET balance = balance + 1 WHERE id = 1; }
step one_receipt { INSERT INTO receipts VALUES (1); }
step one_delete { DELETE FROM accounts WHERE id = 1; }
step one_lock { SELECT balance FROM accounts WHERE id = 1 FOR UPDATE; }
step one_share { SELECT balance FROM accounts WHERE id = 1 FOR KEY SHARE; }
step one_save { SAVEPOINT s; }
step one_undo { ROLLBACK TO s; }
step one_commit { COMMIT; }
step one_abort { ROLLBACK; }

session two
setup { SET client_min_messages = warning; }
step two_update { UPDATE accounts SET balance = balance * 2 WHERE id = 1 RETURNING balance; }
step two_prepare
{
  PREPARE doubling AS UPDATE accounts SET balance = balance * 2 WHERE id = 1 RETURNING balance;
}
step two_execute { EXECUTE doubling; }
step two_copy
{
  CREATE TEMP TABLE changed AS
    WITH c AS (UPDATE accounts SET balance = balance * 2 WHERE id = 1 RETURNING balance) TABLE c;
}
step two_delete { DELETE FROM accounts WHERE balance > 100; }
step two_merge
{
  MERGE INTO accounts USING (SELECT 1 AS id) s ON accounts.id = s.id
  WHEN MATCHED THEN UPDATE SET balance = 0 WHEN NOT MATCHED THEN INSERT VALUES (1, 7);
}
step two_insert { INSERT INTO accounts VALUES (4, 100); }
step two_lock { SELECT balance FROM accounts WHERE id = 1 FOR SHARE; }
step two_nowait { SELECT balance FROM accounts WHERE id = 1 FOR UPDATE NOWAIT; }
step two_skip { SELECT balance FROM accounts WHERE id = 1 FOR UPDATE SKIP LOCKED; }
step two_impatient { SET lock_timeout = '10ms'; }
teardown { DISCARD ALL; }

session reader
step look
{
  SELECT string_agg(id || ':' || balance, ' ' ORDER BY id) AS accounts,
         (SELECT count(*) FROM receipts) AS receipts
  FROM accounts;
}

# A transaction over a heap and a lake table shows all at once, or not at all.
permutation one_update one_receipt look two_insert look one_commit look
permutation one_update one_receipt two_update one_abort look

# The second writer works on what the first has left.
permutation one_update two_update one_commit look
permutation one_update two_delete one_commit look
permutation one_delete two_update one_commit look
permutation one_delete two_merge one_commit look
permutation two_prepare two_execute one_update two_execute one_commit look
permutation one_update two_copy one_commit look

permutation one_lock two_update one_update one_commit look
permutation one_share two_update one_commit
permutation one_update two_lock one_commit
permutation one_lock two_nowait two_skip one_commit two_nowait two_skip
permutation one_update two_impatient two_update(*) two_nowait one_commit look

# The turn ends with the savepoint that took it.
permutation one_save one_update two_update one_undo one_update one_commit look
