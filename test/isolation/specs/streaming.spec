# Writers of a streaming table take turns with each other and with handovers. Inserters never wait.

setup { CREATE TABLE t (id int, n int) USING carbonlake WITH (flush_interval = '1 hour'); }
setup { INSERT INTO t VALUES (1, 0), (2, 0); }
teardown { DROP TABLE t; }

session one
setup { BEGIN; }
step one_update { UPDATE t SET n = n + 1 WHERE id = 1; }
step one_lock { SELECT * FROM t WHERE id = 1 FOR UPDATE; }
step one_insert { INSERT INTO t VALUES (3, 0); }
step one_flush { SELECT carbonlake.flush('t'); }
step one_commit { COMMIT; }
step one_abort { ROLLBACK; }

session two
step two_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step two_update { UPDATE t SET n = n + 10 WHERE id = 1; }
step two_explain { DO $$ BEGIN EXECUTE 'EXPLAIN ANALYZE UPDATE t SET n = n + 10 WHERE id = 1'; END $$; }
step two_skip { SELECT * FROM t FOR UPDATE SKIP LOCKED; }
step two_insert { INSERT INTO t VALUES (4, 0); }
step two_flush { SELECT carbonlake.flush('t'); }
step two_restore { SELECT carbonlake.restore('t', 0); }
step two_read { SELECT * FROM t ORDER BY id; }
step two_commit { COMMIT; }

session three
step three_alter { ALTER TABLE t SET (flush_interval = 'off', deletion_vectors = off); }

permutation one_update two_update one_commit two_read
permutation one_update two_explain one_commit two_read
permutation one_lock two_skip two_update one_commit two_read
permutation one_flush two_insert two_read two_update one_commit two_read
permutation one_update two_flush one_commit two_read
permutation one_flush two_flush one_commit two_read
permutation one_flush two_flush one_abort two_read

# Ending the streaming does not deadlock with a writer that queues behind it.
permutation one_update three_alter two_update(three_alter) one_commit two_read

# A flush leaves an open transaction's rows for the next one.
permutation one_insert two_flush one_commit two_flush two_read

# An older snapshot still reads the rows, and cannot change one that has changed or moved.
permutation two_snapshot one_update one_commit two_read two_update two_commit
permutation two_snapshot one_flush one_commit two_read two_update two_commit
permutation two_snapshot one_insert one_commit two_update two_commit two_read
permutation two_snapshot one_insert one_commit two_restore two_commit two_read
