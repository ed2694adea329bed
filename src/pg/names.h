#pragma once

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* The relation's name as SQL that no search_path changes, in the current memory context. */
static inline char *
qualified_name(Relation relation)
{
	return quote_qualified_identifier(get_namespace_name(RelationGetNamespace(relation)),
	                                  RelationGetRelationName(relation));
}
