/* Functions of text. In the core a char(n) has no trailing spaces, as those do not count. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/pushdown/translate.h"

/* A variant of translate_trim(), beside CL_OP_LTRIM and CL_OP_RTRIM. */
#define TRIM_BOTH (-1)

bool
characters_are_exact(QueryBuilder *builder)
{
	int encoding = GetDatabaseEncoding();

	/* In the first a character is any byte, and in the second some are two of Unicode's. */
	if (encoding != PG_SQL_ASCII && encoding != PG_EUC_JIS_2004)
		return true;
	builder_refuse(builder, "characters of encoding %s are not supported",
	               GetDatabaseEncodingName());
	return false;
}

const cl_expr *
translate_padded(QueryBuilder *builder, Node *node)
{
	int32 typmod = exprTypmod(node);
	const cl_expr *args[3];

	args[0] = translate_expr(builder, node);
	if (args[0] == NULL || getBaseTypeAndTypmod(exprType(node), &typmod) != BPCHAROID)
		return args[0];
	if (typmod < 0)
		return builder_refuse(builder, "a value of type character has no declared length");
	args[1] = make_integer(builder, typmod - VARHDRSZ);
	args[2] = make_ascii(builder, " ");
	return characters_are_exact(builder) ? make_call(builder, CL_OP_RPAD, args, 3) : NULL;
}

static const cl_expr *
translate_by_character(QueryBuilder *builder, const SqlCall *call, int op)
{
	return characters_are_exact(builder) ? translate_plain_call(builder, call, op) : NULL;
}

static const cl_expr *
translate_search(QueryBuilder *builder, const SqlCall *call, int op)
{
	if (!check_collation(builder, make_ascii(builder, ""), call->collation, false))
		return NULL;
	return translate_by_character(builder, call, op);
}

static const cl_expr *
translate_octet_length(QueryBuilder *builder, const SqlCall *call, int variant)
{
	if (GetDatabaseEncoding() != PG_UTF8)
		return builder_refuse(builder, "octet_length needs a database in UTF-8");
	return translate_plain_call(builder, call, CL_OP_OCTET_LENGTH);
}

/* The last argument of the trimming and padding functions, at `index`, is a space by default. */
static const cl_expr *
translate_filler(QueryBuilder *builder, const SqlCall *call, int index)
{
	if (!characters_are_exact(builder))
		return NULL;
	return index < list_length(call->args) ? translate_arg(builder, call, index)
	                                       : make_ascii(builder, " ");
}

static const cl_expr *
translate_trim(QueryBuilder *builder, const SqlCall *call, int side)
{
	const cl_expr *text = translate_arg(builder, call, 0);
	const cl_expr *characters = translate_filler(builder, call, 1);

	if (side != CL_OP_RTRIM)
		text = builder_call(builder, CL_OP_LTRIM, text, characters);
	return side != CL_OP_LTRIM ? builder_call(builder, CL_OP_RTRIM, text, characters) : text;
}

static const cl_expr *
translate_pad(QueryBuilder *builder, const SqlCall *call, int op)
{
	const cl_expr *args[] = {translate_arg(builder, call, 0), translate_arg(builder, call, 1),
	                         translate_filler(builder, call, 2)};

	return make_call(builder, (cl_op) op, args, lengthof(args));
}

static const cl_expr *
translate_case_change(QueryBuilder *builder, const SqlCall *call, int upper)
{
	return change_case(builder, translate_arg(builder, call, 0), call->collation, upper);
}

static const cl_expr *
spell_boolean(QueryBuilder *builder, const cl_expr *value, const char *yes, const char *no)
{
	const cl_expr *args[] = {value, make_ascii(builder, yes), negate_if(builder, true, value),
	                         make_ascii(builder, no),
	                         builder_small_constant(builder, (cl_type){.id = CL_STRING}, 0, true)};

	return make_call(builder, CL_OP_CASE, args, lengthof(args));
}

/* What the type's output function gives. */
static const cl_expr *
translate_output(QueryBuilder *builder, Node *node)
{
	const cl_expr *value = translate_padded(builder, node);

	if (value != NULL && cl_expr_type(value).id == CL_BOOL)
		return spell_boolean(builder, value, "t", "f");
	return builder_cast(builder, value, (cl_type){.id = CL_STRING});
}

static const cl_expr *
translate_integer_input(QueryBuilder *builder, const CoerceViaIO *cast)
{
	const cl_expr *input = translate_output(builder, (Node *) cast->arg);
	const cl_expr *result = NULL;
	cl_type type;

	if (input != NULL && lake_exact_type(cast->resulttype, -1, &type))
		lake_check(cl_expr_parse_integer(builder->query, input, &type, INTEGER_INPUT_IS_EXTENDED,
		                                 &result));
	return result;
}

const cl_expr *
translate_io_cast(QueryBuilder *builder, const CoerceViaIO *cast)
{
	if (cast->resulttype == INT2OID || cast->resulttype == INT4OID || cast->resulttype == INT8OID)
		return translate_integer_input(builder, cast);
	if (cast->resulttype == TEXTOID || cast->resulttype == VARCHAROID)
		return translate_output(builder, (Node *) cast->arg);
	return builder_refuse(builder, "a cast from %s to %s is not supported",
	                      format_type_be(exprType((Node *) cast->arg)),
	                      format_type_be(cast->resulttype));
}

static const cl_expr *
translate_boolean_text(QueryBuilder *builder, const SqlCall *call, int variant)
{
	return spell_boolean(builder, translate_arg(builder, call, 0), "true", "false");
}

static const cl_expr *
translate_unpadded(QueryBuilder *builder, const SqlCall *call, int variant)
{
	return translate_arg(builder, call, 0);
}

/* A cast to varchar(n), or with `padded` to char(n). */
static const cl_expr *
translate_length_cast(QueryBuilder *builder, const SqlCall *call, int padded)
{
	const cl_expr *result;
	Datum is_explicit;
	Datum typmod;

	if (!read_literal(builder, lsecond(call->args), "a string's length", &typmod) ||
	    !read_literal(builder, lthird(call->args), "the kind of cast", &is_explicit) ||
	    !characters_are_exact(builder))
		return NULL;
	if (!DatumGetBool(is_explicit) || DatumGetInt32(typmod) < VARHDRSZ)
		return builder_refuse(builder, "an implicit cast to a limited length is not supported");
	result = builder_call(builder, CL_OP_LEFT, translate_arg(builder, call, 0),
	                      make_integer(builder, DatumGetInt32(typmod) - VARHDRSZ));
	return padded ? builder_call(builder, CL_OP_TRIM_PADDING, result, NULL) : result;
}

/* One of the strings that concat joins: nothing for NULL. */
static const cl_expr *
translate_piece(QueryBuilder *builder, Node *node, const cl_expr *prefix)
{
	const cl_expr *piece = translate_output(builder, node);

	if (prefix != NULL)
		piece = builder_call(builder, CL_OP_CONCAT, prefix, piece);
	return builder_call(builder, CL_OP_COALESCE, piece, make_ascii(builder, ""));
}

static const cl_expr *
translate_concat(QueryBuilder *builder, const SqlCall *call, int separated)
{
	const cl_expr *separator = separated ? translate_arg(builder, call, 0) : NULL;
	const cl_expr *result = make_ascii(builder, "");
	const cl_expr *start;

	if (separated && (separator == NULL || !characters_are_exact(builder)))
		return NULL;
	for (int i = separated ? 1 : 0; i < list_length(call->args); i++)
		result = builder_call(builder, CL_OP_CONCAT, result,
		                      translate_piece(builder, list_nth(call->args, i), separator));
	if (!separated)
		return result;

	/* Each piece came after a separator, and the first needs none. */
	start = builder_call(builder, CL_OP_ADD, make_call(builder, CL_OP_LENGTH, &separator, 1),
	                     make_integer(builder, 1));
	return builder_call(builder, CL_OP_SUBSTRING, result, start);
}

const Translation text_functions[] = {
    {F_LENGTH_TEXT, translate_by_character, CL_OP_LENGTH},
    {F_LENGTH_BPCHAR, translate_by_character, CL_OP_LENGTH},
    {F_CHAR_LENGTH_TEXT, translate_by_character, CL_OP_LENGTH},
    {F_CHAR_LENGTH_BPCHAR, translate_by_character, CL_OP_LENGTH},
    {F_CHARACTER_LENGTH_TEXT, translate_by_character, CL_OP_LENGTH},
    {F_CHARACTER_LENGTH_BPCHAR, translate_by_character, CL_OP_LENGTH},
    {F_OCTET_LENGTH_TEXT, translate_octet_length},
    {F_OCTET_LENGTH_BYTEA, translate_plain_call, CL_OP_OCTET_LENGTH},
    {F_LENGTH_BYTEA, translate_plain_call, CL_OP_OCTET_LENGTH},
    {F_SUBSTRING_TEXT_INT4, translate_by_character, CL_OP_SUBSTRING},
    {F_SUBSTRING_TEXT_INT4_INT4, translate_by_character, CL_OP_SUBSTRING},
    {F_SUBSTR_TEXT_INT4, translate_by_character, CL_OP_SUBSTRING},
    {F_SUBSTR_TEXT_INT4_INT4, translate_by_character, CL_OP_SUBSTRING},
    {F_LEFT, translate_by_character, CL_OP_LEFT},
    {F_RIGHT, translate_by_character, CL_OP_RIGHT},
    {F_LTRIM_TEXT, translate_trim, CL_OP_LTRIM},
    {F_LTRIM_TEXT_TEXT, translate_trim, CL_OP_LTRIM},
    {F_RTRIM_TEXT, translate_trim, CL_OP_RTRIM},
    {F_RTRIM_TEXT_TEXT, translate_trim, CL_OP_RTRIM},
    {F_BTRIM_TEXT, translate_trim, TRIM_BOTH},
    {F_BTRIM_TEXT_TEXT, translate_trim, TRIM_BOTH},
    {F_LPAD_TEXT_INT4, translate_pad, CL_OP_LPAD},
    {F_LPAD_TEXT_INT4_TEXT, translate_pad, CL_OP_LPAD},
    {F_RPAD_TEXT_INT4, translate_pad, CL_OP_RPAD},
    {F_RPAD_TEXT_INT4_TEXT, translate_pad, CL_OP_RPAD},
    {F_POSITION_TEXT_TEXT, translate_search, CL_OP_STRPOS},
    {F_STRPOS, translate_search, CL_OP_STRPOS},
    {F_REPLACE, translate_search, CL_OP_REPLACE},
    {F_SPLIT_PART, translate_search, CL_OP_SPLIT_PART},
    {F_LOWER_TEXT, translate_case_change, false},
    {F_UPPER_TEXT, translate_case_change, true},
    {F_TEXTCAT, translate_by_character, CL_OP_CONCAT},
    {F_CONCAT, translate_concat, false},
    {F_CONCAT_WS, translate_concat, true},
    {F_TEXT_BOOL, translate_boolean_text},
    {F_TEXT_BPCHAR, translate_unpadded},
    {F_VARCHAR_VARCHAR_INT4_BOOL, translate_length_cast, false},
    {F_BPCHAR_BPCHAR_INT4_BOOL, translate_length_cast, true},
    {InvalidOid},
};
