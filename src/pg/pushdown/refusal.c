/* Remembers why an expression stays in PostgreSQL, for EXPLAIN. */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "pg/pushdown/builder.h"

const cl_expr *
builder_refuse(QueryBuilder *builder, const char *format, ...)
{
	char reason[512];
	va_list arguments;

	if (builder->refusal != NULL)
		return NULL;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	builder->refusal = pnstrdup(reason, pg_mbcliplen(reason, (int) strlen(reason), 400));
	return NULL;
}

bool
builder_check(QueryBuilder *builder, cl_status status)
{
	if (builder_accepted(status))
		return true;
	builder_refuse(builder, "%s", cl_last_error()->message);
	return false;
}

const char *
builder_take_refusal(QueryBuilder *builder)
{
	const char *reason = builder->refusal;

	builder->refusal = NULL;
	return reason != NULL ? reason : "the expression is not supported";
}
