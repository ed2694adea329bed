# A standby follows maintenance, rewrites, loads and streaming.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = new_server('primary', preload => 1);
$primary->backup('empty');
my $standby = new_copy('standby', $primary, 'empty', has_streaming => 1);
my $manual = 'auto_maintenance = off';

sub follows
{
	my ($name, $statements, @tables) = @_;

	sql($primary, $statements);
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	same_files($primary, $standby, "$name: the same files");
	is(totals($standby, @tables), totals($primary, @tables), "$name: the same rows");
	return;
}

sub copied_bytes
{
	my ($table) = @_;
	my $folder = location($standby, $table);
	my $files = files_under($folder);

	return join '', map { $files->{$_} eq 'folder' ? $_ : slurp_file("$folder$_") } keys %$files;
}

follows(
	'compaction', qq{
	CREATE TABLE t (a int, p text) USING carbonlake WITH ($manual, partition_by = 'p');
	SELECT format('INSERT INTO t VALUES (%s, ''kept''), (0, ''secret'')', g)
	  FROM generate_series(1, 21) g \\gexec
	DELETE FROM t WHERE a = 1;
	SELECT carbonlake.compact('t', 'major')}, 't');

# The primary may have crashed before it could log the checkpoint that its vacuum now relies on.
my $log = location($standby, 't') . '/_delta_log';
unlink(glob "$log/*20.checkpoint.parquet") or die $!;
follows('vacuum', "SELECT carbonlake.vacuum('t', retain => '0', force => true)", 't');
ok(!-e log_file(location($standby, 't'), 0), 'which has trimmed the log');

ok(copied_bytes('t') =~ /secret/, 'the standby has a value');
follows('purge', "DELETE FROM t WHERE a = 0; SELECT carbonlake.purge('t')", 't');
ok(copied_bytes('t') !~ /secret/, 'which purge erases there too');

my $csv = PostgreSQL::Test::Utils::tempdir_short . '/rows.csv';
append_to_file($csv, "a\n1\n2\n");
follows(
	'DDL', qq{
	ALTER TABLE t ADD b int DEFAULT 1, ALTER a TYPE bigint;
	ALTER TABLE t RENAME b TO c;
	VACUUM FULL t;
	CREATE TABLE moved AS SELECT generate_series(1, 10) AS a;
	ALTER TABLE moved SET ACCESS METHOD carbonlake, SET ($manual);
	SELECT carbonlake.load('moved', '$csv');
	CREATE MATERIALIZED VIEW summary USING carbonlake WITH ($manual)
	  AS SELECT sum(a) AS a FROM moved;
	SELECT carbonlake.overwrite('moved', 'VALUES (7)');
	REFRESH MATERIALIZED VIEW summary;
	CREATE TABLE back USING carbonlake AS SELECT 1 AS a;
	ALTER TABLE back SET ACCESS METHOD heap;
	CREATE UNLOGGED TABLE unlogged USING carbonlake WITH ($manual) AS SELECT 1 AS a;
	ALTER TABLE unlogged SET LOGGED}, qw(t moved summary back unlogged));

follows(
	'streaming', qq{
	CREATE TABLE streamed (a int) USING carbonlake WITH ($manual, flush_interval = '1 hour');
	INSERT INTO streamed VALUES (1), (2);
	INSERT INTO streamed VALUES (3)}, 'streamed');

$primary->stop;
$standby->promote;
sql($standby, "ALTER TABLE streamed RESET (flush_interval); DELETE FROM t WHERE a = 2");
agrees($standby, [qw(t moved summary streamed)], "19|228\n1|7\n1|7\n3|6", 'after promotion');

done_testing();
