/* Comparisons, IN lists and LIKE. Those with a constant take the forms that the core prunes by. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/syscache.h"

#include "pg/lake.h"
#include "pg/pushdown/builder.h"

/* A comparison is the set of orders that pass it. */
#define LESS 1
#define EQUAL 2
#define GREATER 4

/* Before glibc 2.35, some distributions' C.UTF-8 had an order of its own. */
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)
#define C_UTF8_SORTS_BY_BYTE true
#else
#define C_UTF8_SORTS_BY_BYTE false
#endif

static const cl_type boolean_type = {.id = CL_BOOL};

const char *
builtin_operator_name(Oid opno)
{
	return OidIsValid(opno) && opno < FirstGenbkiObjectId ? get_opname(opno) : "";
}

bool
equality_is_exact(const cl_expr *expr, Oid collation)
{
	return cl_expr_type(expr).id != CL_STRING ||
	       (OidIsValid(collation) && get_collation_isdeterministic(collation));
}

/* The name of a collation's locale if the C library provides it, and otherwise the empty string. */
static const char *
libc_locale_name(Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;
	int cache = is_default ? DATABASEOID : COLLOID;
	HeapTuple tuple =
	    SearchSysCache1(cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));
	const char *result = "";
	bool is_null;
	Datum name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", collation);
	name = SysCacheGetAttr(cache, tuple,
	                       is_default ? Anum_pg_database_datcollate : Anum_pg_collation_collcollate,
	                       &is_null);
	if (!is_null &&
	    (is_default ? ((Form_pg_database) GETSTRUCT(tuple))->datlocprovider
	                : ((Form_pg_collation) GETSTRUCT(tuple))->collprovider) == COLLPROVIDER_LIBC)
		result = TextDatumGetCString(name);
	ReleaseSysCache(tuple);
	return result;
}

static bool
sorts_by_byte(Oid collation)
{
	const char *locale = C_UTF8_SORTS_BY_BYTE ? libc_locale_name(collation) : "";

	return lc_collate_is_c(collation) || strcmp(locale, "C.UTF-8") == 0 ||
	       strcmp(locale, "C.utf8") == 0;
}

bool
order_is_exact(const cl_expr *expr, Oid collation)
{
	int encoding = GetDatabaseEncoding();

	return cl_expr_type(expr).id != CL_STRING ||
	       (OidIsValid(collation) && (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) &&
	        sorts_by_byte(collation));
}

static int
passing_orders(const char *name)
{
	static const char *const names[] = {
	    [LESS] = "<",          [EQUAL] = "=",           [GREATER] = ">",
	    [LESS | EQUAL] = "<=", [LESS | GREATER] = "<>", [GREATER | EQUAL] = ">="};

	for (int orders = LESS; orders < (int) lengthof(names); orders++)
	{
		if (strcmp(name, names[orders]) == 0)
			return orders;
	}
	return 0;
}

static const cl_expr *
negate_if(QueryBuilder *builder, bool negate, const cl_expr *expr)
{
	return negate ? builder_call(builder, CL_OP_NOT, expr, NULL) : expr;
}

static const cl_expr *
null_result(QueryBuilder *builder)
{
	return builder_small_constant(builder, boolean_type, 0, true);
}

static const cl_expr *
compare_with_constant(QueryBuilder *builder, const cl_expr *input, int orders, Node *constant)
{
	cl_type type = cl_expr_type(input);
	Oid constant_type = getBaseType(exprType(constant));
	bool negate = orders == (LESS | GREATER);
	const cl_expr *result;
	cl_bound low;
	cl_bound high;
	Datum datum;
	bool is_null;
	bool equal;

	if (!can_locate(&type, constant_type))
		return NULL;
	if (!builder_evaluate(builder, constant, &datum, &is_null))
		return builder_call(builder, CL_OP_IS_NULL, input,
		                    NULL); /* As fallible as the real test. */
	if (is_null)
		return null_result(builder);

	/* A constant that the input cannot equal lies just above the value found. */
	orders = negate ? EQUAL : orders;
	equal = locate_constant(&type, constant_type, datum, &low.value);
	high.value = low.value;
	low.inclusive = equal && (orders & EQUAL);
	high.inclusive = !equal || (orders & EQUAL);
	lake_check(cl_expr_range(builder->query, input, orders & LESS ? NULL : &low,
	                         orders & GREATER ? NULL : &high, &result));
	return negate_if(builder, negate, result);
}

static const cl_expr *
compare_expressions(QueryBuilder *builder, const cl_expr *left, int orders, const cl_expr *right)
{
	bool negate = (orders & (orders - 1)) != 0;

	if (negate)
		orders ^= LESS | EQUAL | GREATER;
	return negate_if(
	    builder, negate,
	    orders == GREATER
	        ? builder_call(builder, CL_OP_LESS, right, left)
	        : builder_call(builder, orders == LESS ? CL_OP_LESS : CL_OP_EQUAL, left, right));
}

const cl_expr *
builder_comparison(QueryBuilder *builder, const OpExpr *op, const char *name)
{
	int orders = passing_orders(name);
	bool ordered = orders != EQUAL && orders != (LESS | GREATER);
	Node *left = linitial(op->args);
	Node *right = llast(op->args);
	const cl_expr *input;

	if (orders == 0 || list_length(op->args) != 2)
		return NULL;
	if (builder_is_constant(builder, left))
	{
		left = right;
		right = linitial(op->args);
		orders ^= ordered ? LESS | GREATER : 0;
	}
	input = builder_expr(builder, left);
	if (input == NULL || !(ordered ? order_is_exact : equality_is_exact)(input, op->inputcollid))
		return NULL;
	if (builder_is_constant(builder, right))
		return compare_with_constant(builder, input, orders, right);
	return compare_expressions(builder, input, orders, builder_expr(builder, right));
}

const cl_expr *
builder_like(QueryBuilder *builder, const OpExpr *op, bool negated)
{
	static const cl_type string_type = {.id = CL_STRING};
	const cl_expr *input = builder_expr(builder, linitial(op->args));
	cl_value pattern = {.bytes = {.size = 0, .data = ""}};
	const cl_expr *result;
	Datum datum;
	bool is_null;

	/* In SQL_ASCII an underscore stands for a byte, not a character. */
	if (input == NULL || cl_expr_type(input).id != CL_STRING ||
	    GetDatabaseEncoding() == PG_SQL_ASCII || !equality_is_exact(input, op->inputcollid) ||
	    !builder_is_constant(builder, lsecond(op->args)))
		return NULL;
	if (builder_evaluate(builder, lsecond(op->args), &datum, &is_null))
	{
		if (is_null)
			return null_result(builder);
		locate_constant(&string_type, TEXTOID, datum, &pattern);
	}
	lake_check(cl_expr_like(builder->query, input, pattern.bytes, &result));
	return negate_if(builder, negated, result);
}

static const cl_expr *
match_array(QueryBuilder *builder, const cl_expr *input, Oid element_type, ArrayType *array)
{
	cl_type type = cl_expr_type(input);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	cl_bound *items = palloc_extended(count * sizeof(cl_bound), MCXT_ALLOC_HUGE);
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	const cl_expr *result;
	int num_items = 0;
	Datum datum;
	bool is_null;

	/* Nothing is in an empty list, not even NULL. */
	if (count == 0)
		return builder_small_constant(builder, boolean_type, 0, false);
	while (array_iterate(iterator, &datum, &is_null))
	{
		if (!is_null && locate_constant(&type, element_type, datum, &items[num_items].value))
			num_items++;
	}
	lake_check(cl_expr_in(builder->query, input, items, num_items, &result));
	if (array_contains_nulls(array))
		result = builder_call(builder, CL_OP_OR, result, null_result(builder));
	return result;
}

const cl_expr *
builder_in_list(QueryBuilder *builder, const ScalarArrayOpExpr *op)
{
	Node *array = lsecond(op->args);
	Oid element_type = get_base_element_type(exprType(array));
	const cl_expr *input = builder_expr(builder, linitial(op->args));
	cl_type type;
	Datum datum;
	bool is_null;

	if (input == NULL || strcmp(builtin_operator_name(op->opno), op->useOr ? "=" : "<>") != 0 ||
	    !equality_is_exact(input, op->inputcollid) || !builder_is_constant(builder, array))
		return NULL;
	type = cl_expr_type(input);
	element_type = getBaseType(element_type);
	if (!can_locate(&type, element_type))
		return NULL;
	if (!builder_evaluate(builder, array, &datum, &is_null))
		return builder_call(builder, CL_OP_IS_NULL, input,
		                    NULL); /* As fallible as the real test. */
	if (is_null)
		return null_result(builder);
	return negate_if(builder, !op->useOr,
	                 match_array(builder, input, element_type, DatumGetArrayTypeP(datum)));
}
