#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/scan/sample.h"

List *
sample_add_to_filter(List *filter, const RangeTblEntry *entry)
{
	const TableSampleClause *clause = entry->tablesample;

	if (clause == NULL)
		return filter;
	if (clause->tsmhandler != F_SYSTEM && clause->tsmhandler != F_BERNOULLI)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("tablesample method %s is not supported on lake table \"%s\"",
		               get_func_name(clause->tsmhandler), get_rel_name(entry->relid)),
		        errhint("Use SYSTEM or BERNOULLI, with LIMIT if need be."));
	return lappend(filter, copyObjectImpl(clause));
}

Sample
sample_take_from_filter(List **filter)
{
	Sample sample = {0};

	if (*filter != NIL && IsA(llast(*filter), TableSampleClause))
	{
		sample = (Sample){llast(*filter), pg_prng_uint64(&pg_global_prng_state)};
		*filter = list_delete_last(list_copy(*filter));
	}
	return sample;
}

static double
compute_fraction(const Sample *sample, const QueryBuilder *builder)
{
	Datum value;
	bool is_null;

	builder_evaluate(builder, linitial(sample->clause->args), &value, &is_null);
	if (is_null || !(DatumGetFloat4(value) >= 0 && DatumGetFloat4(value) <= 100))
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLESAMPLE_ARGUMENT),
		        is_null ? errmsg("TABLESAMPLE parameter cannot be null")
		                : errmsg("sample percentage must be between 0 and 100"));
	return DatumGetFloat4(value) / 100.0;
}

static uint64
compute_seed(const Sample *sample, const QueryBuilder *builder)
{
	Datum value;
	bool is_null;

	if (sample->clause->repeatable == NULL)
		return sample->seed;
	builder_evaluate(builder, (Node *) sample->clause->repeatable, &value, &is_null);
	if (is_null)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLESAMPLE_REPEAT),
		        errmsg("TABLESAMPLE REPEATABLE parameter cannot be null"));
	return DatumGetUInt32(DirectFunctionCall1(hashfloat8, value));
}

void
sample_describe(const Sample *sample, QueryBuilder *builder)
{
	const double fraction = compute_fraction(sample, builder);
	const bool by_blocks = sample->clause->tsmhandler == F_SYSTEM;

	cl_query_sample(builder->query, by_blocks ? fraction : 1, by_blocks ? 1 : fraction,
	                compute_seed(sample, builder));
}

void
sample_explain(const Sample *sample, List *texts, ExplainState *es)
{
	const char *seed =
	    list_length(texts) > 1 ? psprintf(" REPEATABLE (%s)", (char *) lsecond(texts)) : "";

	ExplainPropertyText("Sampling",
	                    psprintf("%s (%s)%s", get_func_name(sample->clause->tsmhandler),
	                             (char *) linitial(texts), seed),
	                    es);
}
