# Logical replication: lake tables beside a publication of all tables, and as targets.
use strict;
use warnings;

use Lake;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $publisher = new_server('publisher', preload => 1, allows_streaming => 'logical');
my $subscriber = new_server('subscriber');

my $schema = q{
	CREATE TABLE heap (a int PRIMARY KEY);
	CREATE TABLE lake (a int) USING carbonlake;
	CREATE TABLE streamed (a int) USING carbonlake WITH (flush_interval = '1 hour');
	INSERT INTO streamed VALUES (1);
	SELECT carbonlake.preaggregate('lake', 'total', measures => '{sum(a)}')};
sql($_, $schema) for $publisher, $subscriber;

# Heap tables of the publisher feed lake tables of the subscriber.
my @targets = qw(fed fed_stream fed_parts);
sql($publisher, "CREATE TABLE $_ (a int, b text); ALTER TABLE $_ REPLICA IDENTITY FULL;
	INSERT INTO $_ SELECT g % 50, nullif(g % 3, 0) FROM generate_series(1, 300) g") for @targets;
sql(
	$subscriber, q{
	CREATE TABLE fed (a int, b text) USING carbonlake WITH (sort_columns = 'b, a');
	CREATE TABLE fed_stream (b text, a int) USING carbonlake WITH (flush_interval = '1 hour');
	CREATE TABLE fed_parts (a int, b text) PARTITION BY RANGE (a);
	CREATE TABLE cold PARTITION OF fed_parts FOR VALUES FROM (MINVALUE) TO (25) USING carbonlake;
	CREATE TABLE hot PARTITION OF fed_parts DEFAULT USING carbonlake});

is( sql(
		$subscriber, q{
		SELECT oid::regclass FROM pg_class c
		WHERE relnamespace = 'carbonlake'::regnamespace AND pg_relation_is_publishable(oid)
		  AND NOT (EXISTS (SELECT FROM pg_trigger
		                   WHERE tgrelid = c.oid AND tgname = 'skip_replicated')
		    AND (relreplident = 'f' OR pg_get_replica_identity_index(oid) IS NOT NULL))}),
	'',
	'each internal table has an identity, and discards replicated rows');

sub internal_rows
{
	my @tables = qw(native_tables preaggregate_definitions);

	return sql($subscriber, join ';',
		map { "SELECT t::text FROM carbonlake.$_ t ORDER BY 1" } @tables);
}

my $internal = internal_rows();
my $source = $publisher->connstr('postgres') =~ s/'/''/gr;
my (undef, undef, $notice) = $publisher->psql('postgres',
	'CREATE PUBLICATION everything FOR ALL TABLES');
like($notice, qr/will not carry the changes of lake tables/,
	'a publication of all tables says what it lacks');
sql($subscriber, "CREATE SUBSCRIPTION copy CONNECTION '$source' PUBLICATION everything
	WITH (disable_on_error = true)");
$subscriber->wait_for_subscription_sync($publisher, 'copy');

is( sql(
		$publisher, q{
		INSERT INTO lake SELECT generate_series(1, 10);
		UPDATE lake SET a = 100 WHERE a = 1;
		DELETE FROM lake WHERE a = 2;
		MERGE INTO lake USING (VALUES (3)) v (a) ON lake.a = v.a WHEN MATCHED THEN DELETE;
		INSERT INTO streamed VALUES (2), (3);
		UPDATE streamed SET a = 4 WHERE a = 3;
		SELECT sum(a) FROM lake UNION ALL SELECT sum(a) FROM streamed;
		DROP TABLE lake, streamed;
		INSERT INTO heap VALUES (1), (2);
		DELETE FROM heap WHERE a = 1}),
	"149\n7",
	'lake tables change under a publication of all tables');

# Rows come in pairs, so that each change must take just one of two equal rows.
sql(
	$publisher, qq{
	UPDATE $_ SET a = a + 30 WHERE a = 1;
	DELETE FROM $_ WHERE ctid = (SELECT min(ctid) FROM $_ WHERE a = 2 AND b IS NULL);
	INSERT INTO $_ VALUES (60, 'committed'), (60, 'committed');
	UPDATE $_ SET b = 'once' WHERE ctid = (SELECT min(ctid) FROM $_ WHERE a = 60);
	BEGIN;
	INSERT INTO $_ VALUES (70, 'new'), (71, 'new');
	UPDATE $_ SET b = 'twice' WHERE a IN (3, 70);
	UPDATE $_ SET b = b || '!' WHERE a IN (3, 70);
	DELETE FROM $_ WHERE a = 71;
	COMMIT}) for @targets;
$publisher->wait_for_catchup('copy');

is(sql($subscriber, 'TABLE heap'), 2, 'heap tables replicate');
is(internal_rows(), $internal, "the subscriber's internal rows stay as they were");
is(sql($subscriber, 'SELECT count(*) FROM streamed'), 2, 'a lake table gets the first copy only');
for my $table (@targets)
{
	my $query = "SELECT a, b FROM $table ORDER BY a, b";

	is(sql($subscriber, $query), sql($publisher, $query), "lake table $table is a target");
}
sql($publisher, "TRUNCATE fed; INSERT INTO fed VALUES (1, 'x')");
$publisher->wait_for_catchup('copy');
agrees($subscriber, ['fed'], '1|1', 'TRUNCATE reaches a target');

fails_like($subscriber, $_, 'cannot add lake table "fed".*attach', "refuses $_")
  for 'CREATE PUBLICATION p FOR TABLE fed',
  'CREATE PUBLICATION p; ALTER PUBLICATION p ADD TABLE fed';

sql($publisher, "ALTER TABLE fed ADD PRIMARY KEY (a), REPLICA IDENTITY DEFAULT; DELETE FROM fed");
wait_until($subscriber, 'NOT subenabled FROM pg_subscription');
like(slurp_file($subscriber->logfile), qr/does not have REPLICA IDENTITY FULL/,
	'a source with only a key is refused');

done_testing();
