# What the TAP tests share. Every table that they total has an integer column "a".
package Lake;

use strict;
use warnings;

use Digest::MD5 qw(md5_hex);
use Exporter 'import';
use File::Find;
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(new_server new_copy sql fails_like wait_until start_sql location log_file totals
  agrees files_under same_files);

# A running server with the extension. Takes `preload`, `settings`, and the options of init().
sub new_server
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(allows_streaming => 1, extra => [qw(--encoding=UTF8 --no-locale)], %options);
	$node->append_conf('postgresql.conf', "max_connections = 20\nshared_buffers = 8MB");
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'carbonlake'")
	  if $options{preload};
	$node->append_conf('postgresql.conf', $options{settings} // '');
	$node->start;
	sql($node, 'CREATE EXTENSION carbonlake');
	return $node;
}

# A running copy of a backup of `source`. Takes `settings`, and the options of init_from_backup().
sub new_copy
{
	my ($name, $source, $backup, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init_from_backup($source, $backup, %options);
	$node->append_conf('postgresql.conf', "archive_mode = off\n" . ($options{settings} // ''));
	$node->start;
	return $node;
}

sub sql
{
	my ($node, $statements, $database) = @_;

	return $node->safe_psql($database // 'postgres', $statements);
}

sub fails_like
{
	my ($node, $statements, $error, $name, $database) = @_;
	my (undef, undef, $stderr) = $node->psql($database // 'postgres', $statements);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($stderr, qr/ERROR: .*$error/s, $name);
}

sub wait_until
{
	my ($node, $condition) = @_;

	$node->poll_query_until('postgres', "SELECT $condition") or die "timed out on $condition";
	return;
}

# Starts psql on some statements, and returns at once. The caller calls finish() on the result.
sub start_sql
{
	my ($node, @statements) = @_;

	return IPC::Run::start(
		[ qw(psql -Xq -v ON_ERROR_STOP=1 -d), $node->connstr('postgres'),
			map { ('-c', $_) } @statements ]);
}

sub location
{
	my ($node, $table, $database) = @_;

	return sql($node,
		"SELECT location FROM carbonlake.tables WHERE table_name = '$table'::regclass",
		$database);
}

sub log_file
{
	my ($location, $version) = @_;

	return sprintf('%s/_delta_log/%020d.json', $location, $version);
}

# A line of "rows|sum" for each table. The sum makes the scan read the data files.
sub totals
{
	my ($node, @tables) = @_;

	return sql($node, join ';', map { "SELECT count(*), coalesce(sum(a), 0) FROM $_" } @tables);
}

# Checks that PostgreSQL, and then delta-rs in the node's folders, find the expected totals.
sub agrees
{
	my ($node, $tables, $expected, $name) = @_;
	my @locations = map { location($node, $_) } @$tables;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(totals($node, @$tables), $expected, $name);
	my ($theirs, $errors) = run_command([ $ENV{PYTHON}, 't/delta_rs_totals.py', @locations ]);
	is($theirs, $expected, "$name, for delta-rs") or diag($errors);
	return;
}

# Maps the relative path of everything under a folder, but for caches, to a digest.
sub files_under
{
	my ($folder) = @_;
	my %files;

	my $visit = sub {
		return $File::Find::prune = 1 if /^pgsql_tmp/;
		$files{ substr($File::Find::name, length $folder) } =
		  -d $_ ? 'folder' : md5_hex(slurp_file($_));
	};
	find($visit, $folder);
	return \%files;
}

# Checks that a standby, once it has caught up, has exactly the lake files of its primary.
sub same_files
{
	my ($primary, $standby, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	# A commit flushes the records before it.
	sql($primary, "SELECT pg_logical_emit_message(true, 'flush', '')");
	$primary->wait_for_catchup($standby);
	return is_deeply(files_under($standby->data_dir . '/carbonlake'),
		files_under($primary->data_dir . '/carbonlake'), $name);
}

1;
