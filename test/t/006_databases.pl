# TEMPLATE clones, and the files of dropped databases.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $outside = PostgreSQL::Test::Utils::tempdir_short;
my $node = new_server('node', settings => "carbonlake.default_location = '$outside'");
my $inside = "SET carbonlake.default_location = ''";

# Makes a database with a table in each place, and returns their folders.
sub create_database
{
	my ($name) = @_;

	sql($node, "CREATE DATABASE $name");
	sql(
		$node, qq{
		CREATE EXTENSION carbonlake;
		CREATE TABLE named USING carbonlake WITH (location = '$outside/$name') AS SELECT 1 AS a;
		CREATE TABLE outside USING carbonlake AS SELECT 1 AS a;
		$inside;
		CREATE TABLE inside USING carbonlake AS SELECT 1 AS a;
		SELECT carbonlake.preaggregate('inside', 'total', measures => '{sum(a)}');
		SELECT sum(a) FROM inside}, $name);
	return map { location($node, $_, $name) } qw(inside outside named);
}

sub remaining
{
	return join ' ', map { -e $_ ? 'kept' : 'gone' } @_;
}

my @folders = create_database('original');
my @files = map { files_under($_) } @folders;
sql($node, 'CREATE DATABASE clone TEMPLATE original');
for my $statement ('TABLE inside', 'INSERT INTO outside VALUES (2)', 'DELETE FROM named',
	'TRUNCATE inside', "SELECT carbonlake.release('named')", "SELECT carbonlake.reclaim('outside')")
{
	fails_like($node, $statement, 'belongs to another database', "a clone refuses $statement",
		'clone');
}
sql($node, 'VACUUM; SELECT carbonlake.reclaim(); DROP TABLE inside, named', 'clone');
sql($node, "LOAD 'carbonlake'; DROP DATABASE clone; SELECT carbonlake.sweep()");
is_deeply([ map { files_under($_) } @folders ], \@files, 'and its drops leave the original alone');

sql($node, 'DROP DATABASE original');
is(remaining(@folders), 'kept kept kept', 'a session without the library leaves the files');
sql($node, "$inside; CREATE TABLE t (a int) USING carbonlake");
is(remaining(@folders), 'gone kept kept', 'the next new table sweeps the data directory');
is(remaining($folders[0] =~ s{/[^/]+$}{}r), 'gone', 'with caches and the folder of the database');
is(sql($node, 'BEGIN READ ONLY; SELECT carbonlake.sweep(dry_run => true)'), $folders[1],
	'a dry run names the rest');
is(remaining(@folders), 'gone kept kept', 'and removes nothing');
fails_like($node, 'CREATE ROLE plain; SET ROLE plain; SELECT carbonlake.sweep()',
	'permission denied', 'an ordinary role cannot sweep');
is(sql($node, 'SELECT carbonlake.sweep()'), $folders[1], 'sweep() says what it removes');
is(remaining(@folders), 'gone gone kept', 'and a named location stays');

# Tables that have left their database, and one of another cluster, as ahead of pg_upgrade.
@folders = create_database('former');
sql($node, "SELECT carbonlake.release('inside'), carbonlake.release('outside')", 'former');
sql($node, "SELECT carbonlake.adopt('adopted', '$folders[1]')");
my ($foreign) = create_database('moved');
sql($node, 'DROP DATABASE moved');
my $commit = slurp_file(log_file($foreign, 0));
$commit =~ s/(systemIdentifier":")\d+/${1}1/ or die 'the log names no owner';
unlink(log_file($foreign, 0)) or die $!;
append_to_file(log_file($foreign, 0), $commit);
sql($node, "$inside; CREATE TABLE u (a int) USING carbonlake");
is(remaining($foreign), 'kept', "another cluster's table is not swept unasked");
sql($node, 'DROP DATABASE former; SELECT carbonlake.sweep()');
is(remaining(@folders, $foreign), 'kept kept kept gone', 'released and adopted tables never are');

@folders = create_database('unseen');
sql($node, 'DROP DATABASE unseen');
$node->append_conf('postgresql.conf', "shared_preload_libraries = 'carbonlake'");
$node->restart;
wait_until($node, "pg_stat_file('" . ($folders[0] =~ s{/[^/]+$}{}r) . "', true) IS NULL");
is(remaining(@folders), 'gone kept kept', 'the background worker sweeps the data directory');
$node->backup('backup');
my $standby = new_copy('standby', $node, 'backup', has_streaming => 1);
@folders = create_database('preloaded');
same_files($node, $standby, 'a standby has the files of a new database');
sql($node, 'DROP DATABASE preloaded');
is(remaining(@folders), 'gone gone kept',
	'with preloading, DROP DATABASE removes default locations');
same_files($node, $standby, 'on the standby too');

done_testing();
