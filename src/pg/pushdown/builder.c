/* The builder's columns, and the values that stay the same throughout a scan. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/lake.h"
#include "pg/pushdown/builder.h"
#include "pg/pushdown/used_fields.h"

static QueryBuilder *
builder_create(TupleDesc descriptor)
{
	QueryBuilder *builder = palloc0(sizeof(QueryBuilder));
	cl_query **query = LAKE_OWNER(cl_query, CurrentMemoryContext);

	lake_check(cl_query_create(query));
	builder->query = *query;
	builder->descriptor = descriptor;
	builder->columns = palloc0(builder->descriptor->natts * sizeof(QueryColumn));
	return builder;
}

QueryBuilder *
builder_for_planning(PlannerInfo *root, RelOptInfo *rel)
{
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	QueryBuilder *builder;

	/* A parent may be no table at all. Its columns go by their types, as joined ones do. */
	if (entry->inh)
	{
		builder = builder_create(CreateTemplateTupleDesc(0));
		builder->joined_relids = rel->relids;
	}
	else
	{
		Relation relation = table_open(entry->relid, NoLock);

		builder = builder_create(CreateTupleDescCopy(RelationGetDescr(relation)));
		builder->varno = rel->relid;
		table_close(relation, NoLock);
	}
	builder->root = root;
	return builder;
}

QueryBuilder *
builder_for_execution(Relation relation, LakeSource *source, PlanState *node)
{
	QueryBuilder *builder = builder_create(RelationGetDescr(relation));

	builder->relation = relation;
	builder->source = source;
	builder->node = node;
	return builder;
}

bool
builder_column_type(Oid type, int32 typmod, cl_type *out)
{
	if (lake_exact_type(type, typmod, out))
		return true;
	*out = (cl_type){.id = getBaseType(type) == BPCHAROID ? CL_STRING : CL_BINARY};
	return out->id == CL_STRING;
}

const QueryColumn *
builder_column(QueryBuilder *builder, AttrNumber attnum)
{
	QueryColumn *column = &builder->columns[attnum - 1];
	Form_pg_attribute attribute = TupleDescAttr(builder->descriptor, attnum - 1);
	const LakeSource *source = builder->source;
	int field = source ? source->fields[attnum - 1] : 0;
	cl_type type;

	if (column->expr != NULL)
		return column;
	if (field < 0 && source->missing != NULL)
		source->missing(builder->relation, attnum);
	if (field < 0)
		elog(ERROR, "attribute %d has no field in the lake table", attnum);

	if (source != NULL)
	{
		column->reader =
		    datum_reader_create(NameStr(attribute->attname), &source->schema->fields[field],
		                        attribute->atttypid, attribute->atttypmod, &type);
		omit_unused_fields(builder->used_fields, attnum, &type);
	}
	else
		builder_column_type(attribute->atttypid, attribute->atttypmod, &type);
	lake_check(cl_query_column(builder->query, field, &type, &column->expr));
	column->output = builder->num_columns++;
	return column;
}

const JoinedColumn *
builder_joined_column(const QueryBuilder *builder, const Var *var)
{
	ListCell *cell;

	foreach (cell, builder->joined)
	{
		const JoinedColumn *column = lfirst(cell);

		if (column->var->varno == var->varno && column->var->varattno == var->varattno)
			return column;
	}
	return NULL;
}

JoinedColumn
builder_any_column(QueryBuilder *builder, const Var *var)
{
	const JoinedColumn *joined = builder_joined_column(builder, var);
	const QueryColumn *column;

	if (joined != NULL)
		return *joined;
	column = builder_column(builder, var->varattno);
	return (JoinedColumn){var, column->expr, column->reader};
}

const char *
builder_column_name(const QueryBuilder *builder, Node *node)
{
	const Var *var = (Var *) node;

	if (!IsA(node, Var) || var->varattno <= 0 || builder_joined_column(builder, var) != NULL)
		return "?column?";
	return NameStr(TupleDescAttr(builder->descriptor, var->varattno - 1)->attname);
}

/* The planner describes no joins: any column will do to learn what the core can compute. */
static const JoinedColumn *
add_stand_in(QueryBuilder *builder, const Var *var)
{
	JoinedColumn *column = palloc0(sizeof(JoinedColumn));
	cl_type type;

	column->var = var;
	builder_column_type(var->vartype, var->vartypmod, &type);
	lake_check(cl_query_column(builder->query, 0, &type, &column->expr));
	builder->num_columns++;
	builder->joined = lappend(builder->joined, column);
	return column;
}

static bool
is_own_var(const QueryBuilder *builder, const Var *var)
{
	return builder->source != NULL || (Index) var->varno == builder->varno ||
	       (var->varno > 0 && bms_is_member(var->varno, builder->joined_relids));
}

const cl_expr *
builder_var(QueryBuilder *builder, Node *node)
{
	const Var *var = (Var *) node;
	const JoinedColumn *joined;

	if (!IsA(node, Var) || var->varattno <= 0 || !is_own_var(builder, var))
		return NULL;
	joined = builder_joined_column(builder, var);
	if (joined == NULL && builder->source == NULL && (Index) var->varno != builder->varno)
		joined = add_stand_in(builder, var);
	return joined != NULL ? joined->expr : builder_column(builder, var->varattno)->expr;
}

bool
builder_accepted(cl_status status)
{
	if (status != CL_UNSUPPORTED)
		lake_check(status);
	return status == CL_OK;
}

static bool
varies_by_row(Node *node, void *context)
{
	const QueryBuilder *builder = context;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return is_own_var(builder, (Var *) node);
	if (IsA(node, ArrayCoerceExpr))
		return varies_by_row((Node *) ((ArrayCoerceExpr *) node)->arg, context);
	if (IsA(node, PlaceHolderVar) || IsA(node, CaseTestExpr) || IsA(node, SubPlan) ||
	    IsA(node, AlternativeSubPlan) || IsA(node, CurrentOfExpr))
		return true;
	return expression_tree_walker(node, varies_by_row, context);
}

static bool
has_parameter(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Param) || IsA(node, Var) ||
	       expression_tree_walker(node, has_parameter, context);
}

/* Whether asking for a parameter's value may run a subquery. Only the planner needs to know. */
static bool
is_subquery_result(const QueryBuilder *builder, const Param *param)
{
	ListCell *cell;

	for (const PlannerInfo *root = builder->root; root != NULL; root = root->parent_root)
	{
		foreach (cell, root->init_plans)
		{
			if (param->paramkind == PARAM_EXEC &&
			    list_member_int(lfirst_node(SubPlan, cell)->setParam, param->paramid))
				return true;
		}
	}
	return false;
}

/*
 * Rules out the likes of 100 / $1, which a guard may be there to protect, and subqueries. Stable
 * functions of constants, such as now() - interval '1 day', are taken to succeed.
 */
static bool
is_safe_early(const QueryBuilder *builder, Node *node)
{
	ListCell *cell;

	if (IsA(node, Var))
		return true;
	if (IsA(node, Param))
		return !is_subquery_result(builder, (Param *) node);
	if (IsA(node, RelabelType))
		return is_safe_early(builder, (Node *) ((RelabelType *) node)->arg);
	if (!IsA(node, ArrayExpr))
		return !has_parameter(node, NULL);
	foreach (cell, ((ArrayExpr *) node)->elements)
	{
		if (!is_safe_early(builder, lfirst(cell)))
			return false;
	}
	return true;
}

bool
builder_is_constant(const QueryBuilder *builder, Node *node)
{
	if (IsA(node, Const))
		return true;
	if (varies_by_row(node, (void *) builder) || contain_volatile_functions(node))
		return false;
	return !builder->guarded || is_safe_early(builder, node);
}

bool
builder_evaluate(const QueryBuilder *builder, Node *node, Datum *value, bool *is_null)
{
	ExprState *state;

	if (IsA(node, Const))
	{
		*value = ((Const *) node)->constvalue;
		*is_null = ((Const *) node)->constisnull;
		return true;
	}
	if (builder->node == NULL)
		return false;

	/* With the node as its parent, the JIT would compile it again at every rescan. */
	state = ExecInitExprWithParams((Expr *) node, builder->node->state->es_param_list_info);
	*value = ExecEvalExprSwitchContext(state, builder->node->ps_ExprContext, is_null);
	return true;
}
