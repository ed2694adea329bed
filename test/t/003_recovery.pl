# With preloading, base backups and point-in-time recovery have every committed row.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = new_server('primary', preload => 1, has_archiving => 1);

# The longest names that we make: checkpoints, vectors, partitions and pre-aggregates.
sql($primary, 'CREATE DATABASE long OID = 4000000000');
sql(
	$primary, q{
	CREATE EXTENSION carbonlake;
	CREATE TABLE t (a int, p text) USING carbonlake
	  WITH (partition_by = 'p', auto_maintenance = off);
	SELECT carbonlake.preaggregate('t', 'total', measures => '{sum(a)}');
	SELECT format('INSERT INTO t SELECT generate_series(1, 9), %L', repeat('p', g * g))
	  FROM generate_series(1, 10) g \gexec
	DELETE FROM t WHERE a = 1;
	SELECT sum(a) FROM t;
}, 'long');
my $too_long = $primary->data_dir . '/' . 'x' x 43;
fails_like($primary, "CREATE TABLE t (a int) USING carbonlake WITH (location = '$too_long')",
	'pg_basebackup', 'a location that a base backup could not hold is refused');

# Each transaction changes a lake table and its heap twin alike.
sql(
	$primary, q{
	CREATE TABLE lake (a int) USING carbonlake WITH (auto_maintenance = off);
	CREATE TABLE heap (a int);
	CREATE TABLE stop ();
	CREATE PROCEDURE churn() LANGUAGE plpgsql AS $$
	DECLARE i int := 0; t text;
	BEGIN
	  WHILE NOT EXISTS (TABLE stop) LOOP
	    i := i + 1;
	    FOREACH t IN ARRAY '{lake, heap}'::text[] LOOP
	      EXECUTE format('INSERT INTO %I SELECT generate_series($1, $1 + 20)', t) USING i;
	      EXECUTE format('DELETE FROM %I WHERE a = $1', t) USING i + 5;
	    END LOOP;
	    COMMIT;
	    PERFORM pg_sleep(0.02);
	  END LOOP;
	END $$;
});
my $writer = start_sql($primary, 'CALL churn()');
wait_until($primary, 'count(*) > 0 FROM heap');
my $rows_before = sql($primary, 'SELECT count(*) FROM heap');
$primary->backup('busy', backup_options => ['--max-rate=32M']);
$primary->command_ok([ 'pg_verifybackup', $primary->backup_dir . '/busy' ], 'a backup is intact');
my $standby = new_copy('standby', $primary, 'busy', has_streaming => 1);
$standby->backup('tar', backup_options => ['--format=tar']);
sql($primary, 'INSERT INTO stop DEFAULT VALUES');
ok($writer->finish, 'the writer ran throughout');
same_files($primary, $standby, 'a standby from it keeps no half-written file');
$standby->stop;

my $copy = new_copy('copy', $primary, 'busy');
cmp_ok(sql($copy, 'SELECT count(*) FROM heap'), '>', $rows_before, 'rows came during the backup');
agrees($copy, ['lake'], totals($copy, 'heap'), 'a base backup has every row');
is(sql($copy, 'SELECT sum(a) FROM t', 'long'), 440, 'and the files with long names');
$copy->stop;

my $second = new_copy('second', $standby, 'tar', tar_program => 'tar');
$second->promote;
agrees($second, ['lake'], totals($second, 'heap'), 'so has a backup of a standby');
$second->stop;

# Recovery stops right after a commit record, so the version's file is not in its WAL.
my $xid = sql(
	$primary, q{
	BEGIN;
	CREATE TABLE late (a int) USING carbonlake;
	UPDATE lake SET a = a + 1 WHERE a % 2 = 0;
	SELECT pg_current_xact_id();
	COMMIT});
my $at_commit = totals($primary, qw(lake late));
sql($primary,
	"INSERT INTO late VALUES (1); DROP TABLE lake; SELECT pg_create_restore_point('dropped')");
sql($primary, 'INSERT INTO late VALUES (2)');
my $segment = sql($primary, 'SELECT pg_walfile_name(pg_switch_wal())');
wait_until($primary, "last_archived_wal >= '$segment' FROM pg_stat_archiver");
$primary->stop;

sub recover_to
{
	my ($name, $target) = @_;
	my $node = new_copy(
		$name, $primary, 'busy',
		has_restoring => 1,
		standby => 0,
		settings => "$target\nrecovery_target_action = promote");

	wait_until($node, 'NOT pg_is_in_recovery()');
	return $node;
}

my $early = recover_to('early', "recovery_target_xid = $xid");
agrees($early, [qw(lake late)], $at_commit, 'recovery to a commit undoes a later DROP');
my $folder = substr(location($early, 'lake'), length $early->data_dir);
is(sql($early, 'INSERT INTO late VALUES (7); TABLE late'), 7, 'and can write');
$early->stop;

my $later = recover_to('later', "recovery_target_name = 'dropped'");
agrees($later, ['late'], '1|1', 'recovery to a restore point');
ok(!-e $later->data_dir . $folder, 'removes the folder of a dropped table');

done_testing();
