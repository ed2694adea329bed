#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "carbonlake/store.h"
#include "pg/lake.h"

typedef struct HandleOwner
{
	MemoryContextCallback callback;
	void (*release)(void *);
	void *handle;
} HandleOwner;

static const int sqlstates[] = {
    [CL_INTERNAL] = ERRCODE_INTERNAL_ERROR,
    [CL_CANCELLED] = ERRCODE_QUERY_CANCELED,
    [CL_OUT_OF_MEMORY] = ERRCODE_OUT_OF_MEMORY,
    [CL_IO] = ERRCODE_IO_ERROR,
    [CL_DISK_FULL] = ERRCODE_DISK_FULL,
    [CL_NOT_FOUND] = ERRCODE_UNDEFINED_FILE,
    [CL_ALREADY_EXISTS] = ERRCODE_DUPLICATE_FILE,
    [CL_PERMISSION_DENIED] = ERRCODE_INSUFFICIENT_PRIVILEGE,
    [CL_CORRUPT] = ERRCODE_DATA_CORRUPTED,
    [CL_UNSUPPORTED] = ERRCODE_FEATURE_NOT_SUPPORTED,
    [CL_INVALID_ARGUMENT] = ERRCODE_INVALID_PARAMETER_VALUE,
    [CL_TYPE_MISMATCH] = ERRCODE_DATATYPE_MISMATCH,
    [CL_LIMIT_EXCEEDED] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
    [CL_CONFLICT] = ERRCODE_T_R_SERIALIZATION_FAILURE,
    [CL_NUMERIC_OUT_OF_RANGE] = ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
    [CL_DATETIME_OUT_OF_RANGE] = ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
    [CL_DIVISION_BY_ZERO] = ERRCODE_DIVISION_BY_ZERO,
    [CL_INVALID_ESCAPE] = ERRCODE_INVALID_ESCAPE_SEQUENCE,
    [CL_SUBSTRING] = ERRCODE_SUBSTRING_ERROR,
    [CL_INVALID_TEXT] = ERRCODE_INVALID_TEXT_REPRESENTATION,
    [CL_CONFIGURATION_LIMIT] = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
};

/*
 * Messages may quote bytes from files. Converting those could raise an error of its own, so
 * whatever is not known to be valid in this database becomes a question mark.
 */
char *
lake_printable(const char *message)
{
	char *copy = pstrdup(message);
	bool utf8 = GetDatabaseEncoding() == PG_UTF8;
	int size;

	cl_plain_keys(copy);
	size = (int) strlen(copy);
	for (int i = 0; i < size; i++)
	{
		int valid = utf8 ? pg_encoding_verifymbchar(PG_UTF8, copy + i, size - i) : -1;

		if (valid > 0)
			i += valid - 1;
		else if (IS_HIGHBIT_SET(copy[i]))
			copy[i] = '?';
	}
	return copy;
}

void
lake_report(int elevel, cl_status status)
{
	const cl_error *error = cl_last_error();

	ereport(elevel, errcode(sqlstates[status]),
	        errmsg_internal("%s", lake_printable(error->message)),
	        error->detail[0] ? errdetail_internal("%s", lake_printable(error->detail)) : 0,
	        error->hint[0] ? errhint("%s", lake_printable(error->hint)) : 0);
}

void
lake_check(cl_status status)
{
	const char *warning;

	while ((warning = cl_next_warning()) != NULL)
		ereport(WARNING, errmsg_internal("%s", lake_printable(warning)));
	if (likely(status == CL_OK))
		return;

	/* PostgreSQL knows whether it was a cancel, a timeout or a shutdown. */
	if (status == CL_CANCELLED)
		CHECK_FOR_INTERRUPTS();
	lake_report(ERROR, status);
}

static void
release_handle(void *argument)
{
	HandleOwner *owner = argument;

	if (owner->handle != NULL)
		owner->release(owner->handle);
}

void **
lake_owner(MemoryContext context, void (*release)(void *))
{
	HandleOwner *owner = MemoryContextAllocZero(context, sizeof(HandleOwner));

	owner->callback.func = release_handle;
	owner->callback.arg = owner;
	owner->release = release;
	MemoryContextRegisterResetCallback(context, &owner->callback);
	return &owner->handle;
}

const char *
lake_to_utf8(const char *text)
{
	return pg_server_to_any(text, (int) strlen(text), PG_UTF8);
}

const char *
lake_from_utf8(const char *text)
{
	return pg_any_to_server(text, (int) strlen(text), PG_UTF8);
}
