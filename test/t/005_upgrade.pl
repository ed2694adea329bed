# pg_upgrade loses nothing.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $outside = PostgreSQL::Test::Utils::tempdir_short;
my $old = new_server('old', preload => 1);
my $new = new_server('new', preload => 1);
sql($new, 'DROP EXTENSION carbonlake; DROP SCHEMA carbonlake');

my @tables = qw(t outside streamed);
sql(
	$old, qq{
	CREATE TABLE t USING carbonlake WITH (sort_columns = 'a') AS SELECT generate_series(1, 10) AS a;
	DELETE FROM t WHERE a = 10;
	SELECT carbonlake.preaggregate('t', 'total', measures => '{sum(a)}');
	CREATE TABLE outside USING carbonlake WITH (location = '$outside/t') AS SELECT 1 AS a;
	CREATE TABLE streamed (a int) USING carbonlake WITH (flush_interval = '1 hour');
	INSERT INTO streamed VALUES (5);
	CREATE DATABASE other});
sql($old, 'CREATE EXTENSION carbonlake; CREATE TABLE t USING carbonlake AS SELECT 2 AS a', 'other');
my $expected = totals($old, @tables);
my ($old_folder, $new_folder) = map { $_->data_dir . '/carbonlake' } $old, $new;
$old->stop;

# Files that come early belong to databases that the new cluster lacks, or drops and makes again.
system_or_bail('cp', '-R', $old_folder, $new_folder);
my $files = files_under($new_folder);
$new->stop;
command_ok(
	[ 'pg_upgrade', '--no-sync', '-b', $old->config_data('--bindir'), '-d', $old->data_dir,
		'-D', $new->data_dir, '-s', $new->host, '-p', $old->port, '-P', $new->port ],
	'pg_upgrade');
is_deeply(files_under($new_folder), $files, 'keeps files that were copied ahead of it');

rename($new_folder, "$new_folder.aside") or die $!;
$new->start;
fails_like($new, 'TABLE t', 'pg_upgrade', 'a missing folder names the step');
rename("$new_folder.aside", $new_folder) or die $!;

is(totals($new, @tables), $expected, 'the rows are there');
is(sql($new, 'TABLE t', 'other'), 2, 'in every database');
is(sql($new, 'SELECT sum(a) FROM carbonlake.as_of(NULL::t, version => 0)'), 55,
	'with their history');
is(sql($new, "SELECT reloptions FROM pg_class WHERE relname = 't'"), '{sort_columns=a}', 'options');
is(sql($new, 'SELECT name FROM carbonlake.preaggregates'), 'total', 'and pre-aggregates');

fails_like($new, 'INSERT INTO outside VALUES (2)', 'reclaim', 'an outside table needs reclaim');
is(sql($new, 'SELECT carbonlake.reclaim()'), 1, 'and no other does');
sql($new, 'INSERT INTO outside VALUES (2); UPDATE t SET a = 100 WHERE a = 1');
agrees($new, [qw(t outside)], "9|144\n2|3", 'both can be written');

my $folder = location($new, 't', 'other');
sql($new, 'DROP DATABASE other');
ok(!-e $folder, 'a database from before the upgrade is swept when it is dropped');

done_testing();
