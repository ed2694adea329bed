/* Finds what the core can test of a condition that it cannot compute whole. */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "pg/pushdown/builder.h"

/* The planner has moved each NOT down to a leaf, so leaving a leaf out can only pass more rows. */
static Node *
weaken(QueryBuilder *builder, Node *clause)
{
	List *kept = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!is_andclause(clause) && !is_orclause(clause))
	{
		const cl_expr *leaf = builder_expr(builder, clause);

		return leaf != NULL && !cl_expr_fallible(leaf) ? clause : NULL;
	}
	foreach (cell, ((BoolExpr *) clause)->args)
	{
		Node *operand = weaken(builder, lfirst(cell));

		if (operand != NULL)
			kept = lappend(kept, operand);
		else if (is_orclause(clause))
			return NULL;
	}
	if (list_length(kept) < 2)
		return kept != NIL ? linitial(kept) : NULL;
	return (Node *) makeBoolExpr(((BoolExpr *) clause)->boolop, kept, -1);
}

Node *
builder_weaken(QueryBuilder *builder, Node *clause)
{
	const char *refusal = builder->refusal;
	bool was_guarded = builder->guarded;
	Node *result;

	/* What is left out may be there to protect the parameters of the rest. */
	builder->guarded = true;
	result = weaken(builder, clause);
	builder->guarded = was_guarded;
	builder->refusal = refusal;
	return result;
}
