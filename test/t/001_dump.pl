# pg_dump and pg_restore keep rows and options, and leave an occupied location alone.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_server('node');
my $work = PostgreSQL::Test::Utils::tempdir_short;

sql(
	$node, q{
	CREATE TABLE stores (id int PRIMARY KEY);
	INSERT INTO stores VALUES (1);
	CREATE TABLE sorted (
	  id int GENERATED ALWAYS AS IDENTITY, a int, store int REFERENCES stores,
	  "A b" text DEFAULT 'x' CHECK ("A b" <> '')
	) USING carbonlake WITH (sort_columns = '"A b", a', index_columns = 'id', file_size = '1MB');
	INSERT INTO sorted (a, store, "A b")
	  SELECT g, 1, E'\t' || g % 7 FROM generate_series(1, 1000) g;
	DELETE FROM sorted WHERE a % 10 = 0;
	ALTER TABLE sorted ENABLE ROW LEVEL SECURITY;
	SELECT carbonlake.preaggregate('sorted', 'total', measures => '{sum(a)}');
	CREATE TABLE parts USING carbonlake WITH (partition_by = 'p', bucket_by = 'a', buckets = 2)
	  AS SELECT g AS a, g % 3 AS p FROM generate_series(1, 30) g;
	CREATE TABLE parent (a int) PARTITION BY LIST (a);
	CREATE TABLE child PARTITION OF parent DEFAULT USING carbonlake WITH (sort_columns = 'a');
	INSERT INTO parent VALUES (7);
	CREATE TABLE empty (a int) USING carbonlake;
	CREATE TABLE streamed (a int) USING carbonlake WITH (flush_interval = '1 hour');
	INSERT INTO streamed VALUES (5);
});

# A database's dump, in an order that its files do not decide.
sub dump_lines
{
	my ($database) = @_;
	my ($text) = run_command([ 'pg_dump', '-d', $node->connstr($database) ]);

	return [ sort grep { !/^\\(un)?restrict/ } split /\n/, $text ];
}

sub dump_to
{
	my ($database, $path, @options) = @_;

	system_or_bail('pg_dump', '-d', $node->connstr($database), '--no-sync', '-f', $path, @options);
	return;
}

my $original = dump_lines('postgres');
like("@$original", qr/sort_columns='"A b", a', index_columns=id/, 'a dump has the options');
unlike("@$original", qr/native_|location/, 'and neither our catalog nor default locations');

dump_to('postgres', "$work/plain.sql");
dump_to('postgres', "$work/archive", '-Fd', '-j2');
my %restores = (
	plain => [ qw(psql -Xq -v ON_ERROR_STOP=1 -f), "$work/plain.sql" ],
	parallel => [ qw(pg_restore --exit-on-error -j2), "$work/archive" ],
	atomic => [ qw(pg_restore --single-transaction), "$work/archive" ]);
for my $name (sort keys %restores)
{
	my ($program, @options) = @{ $restores{$name} };

	sql($node, "CREATE DATABASE $name");
	$node->command_ok([ $program, '-d', $name, @options ], "$name restore");
	is_deeply(dump_lines($name), $original, "$name restore keeps rows and options");
}
isnt(location($node, 'sorted', 'parallel'), location($node, 'sorted'), 'in a folder of its own');

sql($node, 'CREATE DATABASE named; CREATE DATABASE occupied');
sql(
	$node, qq{
	CREATE EXTENSION carbonlake;
	CREATE TABLE t USING carbonlake WITH (location = '$work/t') AS SELECT 1 AS a}, 'named');
dump_to('named', "$work/named", '-Fc');
my $files = files_under("$work/t");
for my $options ([ '-d', 'occupied' ], [ '-d', 'occupied', '-j2', '--clean', '--if-exists' ])
{
	$node->command_fails_like([ 'pg_restore', @$options, "$work/named" ],
		qr/already holds a Delta table/, "pg_restore @$options fails");
	is_deeply(files_under("$work/t"), $files, 'and leaves the location untouched');
}

done_testing();
