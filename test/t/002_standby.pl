# With preloading, a standby has every file of the data directory, through crashes and promotion.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = new_server('primary', preload => 1, settings => "wal_keep_size = 128MB");
$primary->backup('empty');
my $standby = new_copy('standby', $primary, 'empty', has_streaming => 1, settings => 'fsync = on');

my @tables = qw(t large parts empty);
my $manual = 'auto_maintenance = off';
sql(
	$primary, qq{
	CREATE TABLE t (a int) USING carbonlake WITH ($manual);
	CREATE TABLE empty (a int) USING carbonlake WITH ($manual);
	CREATE TABLE large USING carbonlake WITH ($manual, compression = 'none')
	  AS SELECT g AS a, repeat(md5(g::text), 16) AS b FROM generate_series(1, 12000) g;
	CREATE TABLE parts USING carbonlake WITH ($manual, partition_by = 'p')
	  AS SELECT g AS a, repeat('p', g * g) AS p FROM generate_series(1, 9) g;
	CREATE TABLE dropped USING carbonlake WITH ($manual) AS SELECT 1 AS a;
	SELECT 'INSERT INTO t SELECT generate_series(1, 10) + ' || g
	  FROM generate_series(1, 21) g \\gexec
	UPDATE t SET a = -a WHERE a % 5 = 0;
	DELETE FROM large WHERE a % 100 = 0;
	BEGIN;
	CREATE TABLE undone USING carbonlake AS SELECT 1 AS a;
	INSERT INTO t SELECT generate_series(1, 300000);
	ROLLBACK;
	DROP TABLE dropped;
});
same_files($primary, $standby, 'the standby has the same files');
my $names = join "\n", keys %{ files_under($standby->data_dir . '/carbonlake') };
like($names, qr/$_/, "among them $_") for qw(deletion_vector checkpoint.parquet _last_checkpoint);
agrees($standby, \@tables, totals($primary, @tables), 'the standby has every row');
fails_like($standby, 'INSERT INTO t VALUES (1)', 'read-only', 'and cannot write');

# Each replays, from its last checkpoint, records that it has applied already.
my $before = files_under($primary->data_dir . '/carbonlake');
for my $node ($primary, $standby)
{
	$node->stop('immediate');
	$node->start;
}
is_deeply(files_under($primary->data_dir . '/carbonlake'), $before,
	'crash recovery changes nothing');
same_files($primary, $standby, 'nor does a second replay on the standby');

# A crash of the primary just after it has published a version leaves the standby like this.
my $version =
  sql($primary, "SELECT version FROM carbonlake.tables WHERE table_name = 't'::regclass");
unlink(log_file(location($standby, 't'), $version)) or die $!;
sql($primary, 'INSERT INTO t VALUES (1000)');
same_files($primary, $standby, 'the next commit repairs a gap in the log');

sql($primary, "SELECT carbonlake.release('parts'); INSERT INTO parts VALUES (10, 'p')");
same_files($primary, $standby, 'a foreign table in the data directory is copied too');
fails_like($standby, 'DELETE FROM parts', 'read-only transaction', 'where it cannot be changed');
system_or_bail('cp', '-R', location($primary, 'parts'), $primary->data_dir . '/carbonlake/found');
sql($primary, "SELECT carbonlake.adopt('found', '" . $primary->data_dir . "/carbonlake/found')");
sql($primary, "ALTER TABLE found SET ($manual)");
same_files($primary, $standby, 'and so are the files of an adopted table');

# The primary dies while it waits for a synchronous standby, and so before it publishes.
sql($primary, "ALTER SYSTEM SET synchronous_standby_names = 'absent'");
$primary->restart;
my $expected = sql($primary, 'SELECT count(*) + 1, sum(a) + 2000 FROM t');
my $writer = start_sql($primary, 'INSERT INTO t VALUES (2000)');
wait_until($standby, 'count(*) = 1 FROM t WHERE a = 2000');
$primary->stop('immediate');
$writer->finish;
ok(!-e log_file(location($standby, 't'), $version + 2), 'a standby does not publish');
$standby->promote;
agrees($standby, ['t'], $expected, 'a promoted standby has the last commit');
sql($standby, 'DELETE FROM large WHERE a > 10; INSERT INTO empty VALUES (3)');
agrees($standby, [qw(large empty)], "10|55\n1|3", 'and writes without reclaim');

# The old primary goes on alone, and is then rewound to follow the new one.
sql($standby, 'CHECKPOINT');
$primary->adjust_conf('postgresql.auto.conf', 'synchronous_standby_names', undef);
$primary->start;
sql($primary, 'INSERT INTO empty VALUES (4); DROP TABLE large');
$primary->stop;
my $settings = slurp_file($primary->data_dir . '/postgresql.conf');
command_ok(
	[ qw(pg_rewind --no-sync -D), $primary->data_dir, '--source-server',
		$standby->connstr('postgres') ],
	'pg_rewind');
unlink($primary->data_dir . '/postgresql.conf') or die $!;
$primary->append_conf('postgresql.conf', $settings);
$primary->enable_streaming($standby);
$primary->start;
sql($standby, 'INSERT INTO empty VALUES (5)');
same_files($standby, $primary, 'a rewound primary has the files of the new one');
is(totals($primary, qw(large empty)), "10|55\n2|8", 'and its rows');

done_testing();
