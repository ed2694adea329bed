# The server dies during adopt, release and reclaim, on either side of the commit record.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $lake = PostgreSQL::Test::Utils::tempdir_short;
my $node = new_server('node',
	settings => "synchronous_standby_names = 'absent'\nsynchronous_commit = local");
my @kinds = qw(adopt release reclaim);
my @tables = map { ("${_}_before", "${_}_after") } @kinds;

sql($node, 'CREATE DATABASE thief');
sql($node, "CREATE TABLE $_ USING carbonlake WITH (location = '$lake/$_') AS SELECT 1 AS a")
  for @tables;
sql($node,
	"SELECT carbonlake.release('adopt_$_'); DROP FOREIGN TABLE adopt_$_") for qw(before after);
sql($node, 'CREATE EXTENSION carbonlake', 'thief');
sql($node, "SELECT carbonlake.adopt('$_', '$lake/reclaim_$_', force => true)", 'thief')
  for qw(before after);

sub call
{
	my ($table) = @_;
	my ($kind) = split /_/, $table;

	return "SELECT carbonlake.$kind('$table'" . ($kind eq 'adopt' ? ", '$lake/$table')" : ')');
}

sub log_sizes
{
	return map { scalar(() = glob "$lake/$_/_delta_log/*.json") } @tables;
}

sub wait_for_sessions
{
	my ($count, $event) = @_;

	return wait_until($node, "count(*) = $count FROM pg_stat_activity WHERE wait_event = '$event'");
}

# A commit that waits for the absent standby has its record flushed. If it has notified, it holds a
# lock that other notifiers need after our commit steps, and before their own commit record.
my @sizes = log_sizes();
my @sessions = map { start_sql($node, 'SET synchronous_commit = on', $_) }
  'CREATE TABLE blocker (); NOTIFY crash', map { call("${_}_after") } @kinds;
wait_for_sessions(4, 'SyncRep');
push @sessions, map { start_sql($node, call("${_}_before") . '; NOTIFY crash') } @kinds;
wait_for_sessions(3, 'object');
is_deeply([ log_sizes() ], [ map { $_ + 1 } @sizes ], 'each log has its new version');
$node->stop('immediate');
$_->finish for @sessions;
$node->start;

is(sql($node, "SELECT to_regclass('adopt_before')"), '',
	'an adoption without a commit leaves no table');
sql($node, call('adopt_before'));
for my $table (qw(release_before reclaim_before))
{
	is(totals($node, $table), '1|1', "$table is readable");
	fails_like($node, "INSERT INTO $table VALUES (2)", 'reclaim', 'and refuses writes');
	is(sql($node, "SELECT carbonlake.reclaim('$table')"), 1, 'until it is reclaimed');
}
sql($node, call('release_before'));

my $names = join ', ', map { "'$_'" } @tables;
is(sql($node,
	"SELECT string_agg(relkind::text, '' ORDER BY relname)
	 FROM pg_class WHERE relname IN ($names)"),
	'rrrrff', 'adopted and reclaimed tables are native, and released ones foreign');
sql($node, "INSERT INTO $_ VALUES (2)") for @tables;
agrees($node, \@tables, join("\n", ('2|3') x @tables), 'each has its rows, and takes more');

done_testing();
