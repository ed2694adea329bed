/* Chooses the types of columns over data that exists already. */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/guc.h"

#include "pg/compat.h"
#include "pg/lake.h"
#include "pg/subtransaction.h"
#include "pg/types/internal.h"

typedef struct Candidate
{
	const cl_field *stored;
	Oid type;
	int32 typmod;
	bool (*test)(struct Candidate *);
	bool passed;
} Candidate;

/* Returns false, so that what the test has set or locked is undone. */
static bool
run_test(void *argument)
{
	Candidate *candidate = argument;

	candidate->passed = candidate->test(candidate);
	return false;
}

/* An error, unless a cancel, means false. */
static bool
passes(bool (*test)(Candidate *), Candidate *candidate)
{
	ErrorData *error;

	candidate->test = test;
	(void) subtransaction_try(run_test, candidate, &error);
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	return candidate->passed;
}

static bool
same_storage(const cl_type *left, const cl_type *right)
{
	if (left->id != right->id || left->precision != right->precision ||
	    left->scale != right->scale || left->num_children != right->num_children)
		return false;
	for (int i = 0; i < left->num_children; i++)
	{
		if (left->id == CL_STRUCT && strcmp(left->children[i].name, right->children[i].name) != 0)
			return false;
		if (!same_storage(&left->children[i].type, &right->children[i].type))
			return false;
	}
	return true;
}

/* The name comes from a file. It is parsed as a type's name and nothing else. */
static bool
resolve_recorded_type(Candidate *candidate)
{
	cl_type storage;

	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
	                  GUC_ACTION_LOCAL, true, 0, false);
	parseTypeString(lake_from_utf8(candidate->stored->pg_type), &candidate->type,
	                &candidate->typmod, false);
	storage = storage_type("", candidate->type, candidate->typmod);
	return same_storage(&storage, &candidate->stored->type) &&
	       object_aclcheck(TypeRelationId, candidate->type, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
}

void
lake_infer_type(const cl_field *stored, Oid *type, int32 *typmod)
{
	Candidate recorded = {.stored = stored};

	if (stored->pg_type != NULL && passes(resolve_recorded_type, &recorded))
	{
		*type = recorded.type;
		*typmod = recorded.typmod;
	}
	else
		natural_type(&stored->type, type, typmod);
}

static bool
create_reader(Candidate *candidate)
{
	cl_type read_as;

	datum_reader_create("", candidate->stored, candidate->type, candidate->typmod, &read_as);
	return true;
}

bool
lake_type_can_read(const cl_field *stored, Oid type, int32 typmod)
{
	return passes(create_reader, &(Candidate){stored, type, typmod});
}
