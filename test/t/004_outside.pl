# Without preloading: the refusal in the data directory, and tables outside it.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $lake = PostgreSQL::Test::Utils::tempdir_short;
my $primary = new_server('primary', settings => "carbonlake.default_location = '$lake'");

sql($primary, "SET carbonlake.default_location = '';
	CREATE TABLE inside USING carbonlake AS SELECT 1 AS a");
sql($primary, "SELECT pg_create_physical_replication_slot('slot')");
my $insert = 'INSERT INTO inside VALUES (2)';
fails_like($primary, $insert, 'replication slot.*shared_preload_libraries',
	'a slot refuses writes');
sql($primary, "SELECT pg_drop_replication_slot('slot'); $insert");

sql(
	$primary, q{
	CREATE TABLE t USING carbonlake AS SELECT generate_series(1, 10) AS a;
	CREATE TABLE dropped USING carbonlake AS SELECT 1 AS a;
	CREATE TABLE streamed (a int) USING carbonlake WITH (flush_interval = '1 hour');
	INSERT INTO streamed VALUES (1);
	CREATE DATABASE other});
sql($primary, 'CREATE EXTENSION carbonlake; CREATE TABLE t USING carbonlake AS SELECT 1 AS a',
	'other');
$primary->backup('backup');
my $standby = new_copy('standby', $primary, 'backup', has_streaming => 1);
$primary->wait_for_catchup($standby);
fails_like($primary, $insert, 'a standby or a base backup', 'a standby refuses writes');
$standby->stop;
$primary->enable_archiving;
$primary->restart;
fails_like($primary, $insert, 'WAL archiving is on', 'archiving refuses writes');
is(totals($primary, 'inside'), '2|3', 'and no reads');
is(sql($primary, 'CREATE TEMP TABLE own USING carbonlake AS SELECT 1 AS a; TABLE own'), 1,
	'nor temporary tables');

$standby->start;
sql($primary, 'DELETE FROM t WHERE a = 10');
$primary->wait_for_catchup($standby);
is(totals($standby, 't', 'inside'), "9|45\n2|3", 'a standby reads an outside table in place');

my $files = files_under($lake);
my $restored = new_copy('restored', $primary, 'backup', has_restoring => 1, standby => 0,
	settings => "recovery_target = immediate\nrecovery_target_action = promote");
wait_until($restored, 'NOT pg_is_in_recovery()');
is(totals($restored, 't'), '10|55', 'a restored backup reads the version of its time');
for my $change ('INSERT INTO t VALUES (0)', 'UPDATE t SET a = 0', 'DELETE FROM t', 'TRUNCATE t',
	'ALTER TABLE t ADD b int', map { "SELECT carbonlake.$_('t')" } qw(release compact vacuum purge))
{
	fails_like($restored, $change, 'another server owns', "and refuses $change");
}
sql($restored, 'VACUUM t; DROP TABLE dropped; DROP DATABASE other; SELECT carbonlake.sweep()');
is_deeply(files_under($lake), $files, 'it deletes nothing');

# The primary's last commits reach the log, but not the standby.
$standby->promote;
sql($primary, "INSERT INTO t VALUES (100); SELECT carbonlake.flush('streamed')");
fails_like($standby, "INSERT INTO $_ VALUES (0)", 'reclaim', "a promoted standby cannot write $_")
  for qw(t streamed);
is(sql($standby, 'SELECT carbonlake.reclaim()'), 3, 'until it reclaims its outside tables');
is(totals($standby, 'streamed'), '1|1', 'a flush that it had missed doubles no row');
my $folder = location($standby, 'dropped');
sql($standby, "DELETE FROM t WHERE a = 1; DROP TABLE dropped; $insert");
agrees($standby, [qw(t inside)], "9|144\n3|5", 'it then writes');
ok(!-e $folder, 'and deletes');
fails_like($primary, 'INSERT INTO t VALUES (0)', 'another writer', 'and the old primary cannot');

# A purge leaves no trace of the version that followed the old primary's.
sql($standby, "SELECT carbonlake.purge('t')");
$folder = location($standby, 't');
$files = files_under($folder);
fails_like($primary, $_, 'another writer', "after a purge, it still refuses $_")
  for 'INSERT INTO t VALUES (0)', "SELECT carbonlake.vacuum('t', retain => '0')";
fails_like($primary, "SELECT carbonlake.reclaim('t')", 'would be lost', 'and cannot reclaim');
sql($primary, 'DROP TABLE t');
is_deeply(files_under($folder), $files, 'nor publish or delete');

# Neither copy archives, so both are on timeline 2.
sql($standby, 'SELECT carbonlake.reclaim()', 'other');
is(sql($restored, 'SELECT carbonlake.sweep()'), '',
	'a restored backup does not sweep what another has reclaimed');
$folder = location($standby, 't', 'other');
sql($standby, "LOAD 'carbonlake'; DROP DATABASE other");
ok(!-e $folder, 'which the new owner does');

done_testing();
