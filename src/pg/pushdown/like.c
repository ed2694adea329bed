/* LIKE, ILIKE and starts_with, against patterns that stay the same throughout a scan. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "pg/lake.h"
#include "pg/pushdown/translate.h"

/* The bits of a variant. */
#define NEGATED 1
#define IGNORES_CASE 2
#define IS_PREFIX 4

typedef struct Subject
{
	const cl_expr *text;
	const cl_expr *stored; /* The column of a char(n), whose spaces may be missing. */
	Oid collation;
	int variant;
} Subject;

static bool
translate_subject(QueryBuilder *builder, const SqlCall *call, int variant, Subject *subject)
{
	Node *node = linitial(call->args);

	*subject = (Subject){translate_padded(builder, node), NULL, call->collation, variant};
	if (!check_collation(builder, subject->text, call->collation, false) ||
	    !characters_are_exact(builder))
		return false;
	if (variant & IGNORES_CASE)
		subject->text = change_case(builder, subject->text, call->collation, false);
	else if (exprType(node) == BPCHAROID)
		subject->stored = translate_stored(builder, node);
	if (!is_scan_constant(builder, lsecond(call->args)))
		subject->text = builder_refuse(builder, "a pattern varies by row");
	return subject->text != NULL;
}

static cl_bytes
escape_prefix(cl_bytes prefix)
{
	StringInfoData pattern;

	initStringInfo(&pattern);
	for (size_t i = 0; i < prefix.size; i++)
	{
		if (strchr("%_\\", prefix.data[i]) != NULL)
			appendStringInfoChar(&pattern, '\\');
		appendStringInfoChar(&pattern, prefix.data[i]);
	}
	appendStringInfoChar(&pattern, '%');
	return (cl_bytes){.size = pattern.len, .data = pattern.data};
}

static bool
ignores_padding(cl_bytes pattern)
{
	return pattern.size > 0 && pattern.data[pattern.size - 1] == '%' &&
	       strpbrk(pnstrdup(pattern.data, pattern.size), " _\\") == NULL;
}

static const cl_expr *
match(QueryBuilder *builder, const Subject *subject, Datum datum, bool is_null)
{
	const cl_expr *result;
	cl_value pattern;

	if (is_null)
		return make_boolean(builder, false, true);
	if (subject->variant & IGNORES_CASE)
		datum = DirectFunctionCall1Coll(lower, subject->collation, datum);
	locate_constant(&(cl_type){.id = CL_STRING}, TEXTOID, datum, &pattern);
	if (subject->variant & IS_PREFIX)
		pattern.bytes = escape_prefix(pattern.bytes);

	/* A bare column needs no padding, and can skip data. */
	lake_check(cl_expr_like(
	    builder->query,
	    subject->stored != NULL && ignores_padding(pattern.bytes) ? subject->stored : subject->text,
	    pattern.bytes, &result));
	return negate_if(builder, subject->variant & NEGATED, result);
}

static const cl_expr *
translate_like(QueryBuilder *builder, const SqlCall *call, int variant)
{
	Datum pattern = CStringGetTextDatum("");
	bool is_null = false;
	Subject subject;

	if (!translate_subject(builder, call, variant, &subject))
		return NULL;
	builder_evaluate(builder, lsecond(call->args), &pattern, &is_null);
	return match(builder, &subject, pattern, is_null);
}

const cl_expr *
translate_like_list(QueryBuilder *builder, const ScalarArrayOpExpr *op, int variant)
{
	const cl_expr **matches;
	Subject subject;
	Datum *patterns;
	bool *nulls;
	Datum array;
	int count;

	/* Each pattern is a part of the expression, so the planner has to count them. */
	if (!translate_subject(builder, &(SqlCall){.args = op->args, .collation = op->inputcollid},
	                       variant, &subject) ||
	    !read_literal(builder, lsecond(op->args), "a list of patterns", &array))
		return NULL;
	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &patterns,
	                  &nulls, &count);
	if (count == 0)
		return make_boolean(builder, !op->useOr, false);
	matches = palloc(count * sizeof(void *));
	for (int i = 0; i < count; i++)
		matches[i] = match(builder, &subject, patterns[i], nulls[i]);
	return make_call(builder, op->useOr ? CL_OP_OR : CL_OP_AND, matches, count);
}

const Translation like_functions[] = {
    {F_TEXTLIKE, translate_like, 0},
    {F_TEXTNLIKE, translate_like, NEGATED},
    {F_BPCHARLIKE, translate_like, 0},
    {F_BPCHARNLIKE, translate_like, NEGATED},
    {F_TEXTICLIKE, translate_like, IGNORES_CASE},
    {F_TEXTICNLIKE, translate_like, IGNORES_CASE | NEGATED},
    {F_BPCHARICLIKE, translate_like, IGNORES_CASE},
    {F_BPCHARICNLIKE, translate_like, IGNORES_CASE | NEGATED},
    {F_STARTS_WITH, translate_like, IS_PREFIX},
    {InvalidOid},
};
