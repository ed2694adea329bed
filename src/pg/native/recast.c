#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/native/recast.h"
#include "pg/native/shape.h"
#include "pg/types/types.h"

/* Where one field of the new schema gets its values. */
typedef struct FieldCopy
{
	Form_pg_attribute attribute;
	int output;        /* Of the query, or -1 for ... */
	cl_value constant; /* ... a new column. */
	cl_vector vector;

	/* NULL unless the type has changed. */
	DatumReader *reader;
	DatumWriter *writer;
} FieldCopy;

static bool
is_retyped(TupleDesc before, TupleDesc after, int i)
{
	return i < before->natts && !TupleDescAttr(after, i)->attisdropped &&
	       (TupleDescAttr(before, i)->atttypid != TupleDescAttr(after, i)->atttypid ||
	        TupleDescAttr(before, i)->atttypmod != TupleDescAttr(after, i)->atttypmod);
}

static Oid
base_type(TupleDesc descriptor, int i)
{
	return getBaseType(TupleDescAttr(descriptor, i)->atttypid);
}

static bool
are_both(Oid a, Oid b, Oid one, Oid other)
{
	return (a == one || a == other) && (b == one || b == other);
}

bool
recast_changes_types(const Recast *recast)
{
	for (int i = 0; i < recast->before->natts; i++)
	{
		if (is_retyped(recast->before, RelationGetDescr(recast->relation), i))
			return true;
	}
	return false;
}

bool
recast_converts_values(Relation relation, TupleDesc before)
{
	TupleDesc after = RelationGetDescr(relation);

	for (int i = 0; i < before->natts; i++)
	{
		if (is_retyped(before, after, i) &&
		    !IsBinaryCoercible(base_type(before, i), base_type(after, i)) &&
		    !are_both(base_type(before, i), base_type(after, i), TIMESTAMPOID, TIMESTAMPTZOID))
			return true;
	}
	return false;
}

static bool
is_stored_alike(const cl_type *a, const cl_type *b)
{
	return a->id == b->id && a->precision == b->precision && a->scale == b->scale &&
	       a->num_children == 0;
}

bool
recast_needs_new_files(const Recast *recast)
{
	TupleDesc before = recast->before;
	TupleDesc after = RelationGetDescr(recast->relation);
	const int *old_fields = shape_number_fields(before, after->natts);
	const int *new_fields = shape_number_fields(after, after->natts);

	for (int i = 0; i < after->natts; i++)
	{
		if (i >= before->natts && new_fields[i] >= 0 && TupleDescAttr(after, i)->atthasmissing)
			return true;
		if (!is_retyped(before, after, i))
			continue;
		if (!is_stored_alike(&recast->old_schema->fields[old_fields[i]].type,
		                     &recast->new_schema->fields[new_fields[i]].type))
			return true;
		if (base_type(before, i) != base_type(after, i) &&
		    !are_both(base_type(before, i), base_type(after, i), TEXTOID, VARCHAROID))
			return true;
	}
	return false;
}

static const char *
physical_name(const cl_field *field)
{
	return field->physical_name != NULL ? field->physical_name : field->name;
}

bool
recast_keeps_layout(const Recast *recast)
{
	if (recast->old_schema->num_fields != recast->new_schema->num_fields ||
	    recast->before->natts != RelationGetNumberOfAttributes(recast->relation))
		return false;
	for (int i = 0; i < recast->new_schema->num_fields; i++)
	{
		const cl_field *old = &recast->old_schema->fields[i];
		const cl_field *field = &recast->new_schema->fields[i];

		if (strcmp(physical_name(old), physical_name(field)) != 0 ||
		    (field->nullable && !old->nullable))
			return false;
	}
	return true;
}

static DatumWriter *
make_writer(Form_pg_attribute attribute, const cl_field *field)
{
	return datum_writer_create(NameStr(attribute->attname), field, attribute->atttypid,
	                           attribute->atttypmod);
}

static cl_value
added_value(TupleDesc descriptor, int i, const cl_field *field)
{
	cl_value value = {0};
	Datum datum = getmissingattr(descriptor, i + 1, &value.is_null);

	if (!value.is_null)
		datum_write(make_writer(TupleDescAttr(descriptor, i), field), datum, &value);
	return value;
}

/* Adds the old columns that are needed to the query. Only a retyped one is made into Datums. */
static FieldCopy *
plan_copies(const Recast *recast, cl_query *query)
{
	TupleDesc after = CreateTupleDescCopyConstr(RelationGetDescr(recast->relation));
	const int *old_fields = shape_number_fields(recast->before, after->natts);
	const int *new_fields = shape_number_fields(after, after->natts);
	FieldCopy *copies = palloc0(recast->new_schema->num_fields * sizeof(FieldCopy));
	int num_outputs = 0;

	for (int i = 0; i < after->natts; i++)
	{
		const cl_field *field;
		const cl_field *old;
		const cl_expr *column;
		FieldCopy *copy;
		cl_type type;

		if (new_fields[i] < 0)
			continue;
		field = &recast->new_schema->fields[new_fields[i]];
		copy = &copies[new_fields[i]];
		copy->attribute = TupleDescAttr(after, i);
		copy->output = old_fields[i] >= 0 ? num_outputs++ : -1;
		if (copy->output < 0)
		{
			copy->constant = added_value(after, i, field);
			continue;
		}
		old = &recast->old_schema->fields[old_fields[i]];
		type = old->type;
		if (is_retyped(recast->before, after, i))
		{
			Form_pg_attribute was = TupleDescAttr(recast->before, i);

			copy->reader = datum_reader_create(NameStr(was->attname), old, was->atttypid,
			                                   was->atttypmod, &type);
			copy->writer = make_writer(copy->attribute, field);
		}
		lake_check(cl_query_column(query, old_fields[i], &type, &column));
		lake_check(cl_query_will_read(query, copy->output));
	}
	return copies;
}

static void
copy_value(Relation relation, const FieldCopy *copy, uint32 row, cl_value *value)
{
	if (copy->output < 0)
		*value = copy->constant;
	else
		cl_vector_value(&copy->vector, row, value);

	if (!value->is_null && copy->reader != NULL)
		datum_write(copy->writer, datum_read(copy->reader, value), value);
	else if (unlikely(value->is_null && copy->attribute->attnotnull))
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
		        errmsg("column \"%s\" of relation \"%s\" contains null values",
		               NameStr(copy->attribute->attname), RelationGetRelationName(relation)),
		        errtablecol(relation, copy->attribute->attnum));
}

/* Returns the batch's rows, or 0 at the end. */
static uint32
next_batch(cl_query *query, FieldCopy *copies, int num_fields)
{
	uint32 num_rows;

	lake_check(cl_query_next(query, &num_rows));
	for (int i = 0; i < num_fields && num_rows > 0; i++)
	{
		if (copies[i].output >= 0)
			lake_check(cl_query_output(query, copies[i].output, &copies[i].vector));
	}
	return num_rows;
}

int64
recast_rows(const Recast *recast, const cl_source *source, TableWrites *writes)
{
	const int num_fields = recast->new_schema->num_fields;
	MemoryContext context =
	    AllocSetContextCreate(CurrentMemoryContext, "carbonlake recast", ALLOCSET_DEFAULT_SIZES);
	MemoryContext row_context =
	    AllocSetContextCreate(context, "carbonlake row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(context);
	cl_query **query = LAKE_OWNER(cl_query, context);
	cl_value *values = palloc0(num_fields * sizeof(cl_value));
	FieldCopy *copies;
	uint32 num_rows;
	int64 total = 0;

	lake_check(cl_query_create(query));
	copies = plan_copies(recast, *query);
	lake_check(cl_query_start(*query, source, false));
	MemoryContextSwitchTo(row_context);
	while ((num_rows = next_batch(*query, copies, num_fields)) > 0)
	{
		for (uint32 row = 0; row < num_rows; row++)
		{
			ItemPointerData tid;

			CHECK_FOR_INTERRUPTS();
			for (int i = 0; i < num_fields; i++)
				copy_value(recast->relation, &copies[i], row, &values[i]);
			writes_insert(writes, values, FirstCommandId, &tid);
			MemoryContextReset(row_context);
		}
		total += num_rows;
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(context);
	writes_end_load(writes, FirstCommandId);
	return total;
}
