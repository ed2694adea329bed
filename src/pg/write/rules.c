#include "postgres.h"

#include "utils/rel.h"

#include "carbonlake/rules.h"
#include "pg/lake.h"
#include "pg/write/rules.h"

typedef struct Rule
{
	cl_rule declared;
	const cl_rule_test *test;
} Rule;

struct RowRules
{
	const cl_schema *schema;
	List *required_fields;
	int num_rules;
	Rule rules[FLEXIBLE_ARRAY_MEMBER];
};

RowRules *
rules_create(const cl_schema *schema, const cl_write_rules *declared)
{
	RowRules *rules = palloc0(offsetof(RowRules, rules) + declared->num_rules * sizeof(Rule));

	rules->schema = schema;
	for (int i = 0; i < schema->num_fields; i++)
	{
		if (!schema->fields[i].nullable)
			rules->required_fields = lappend_int(rules->required_fields, i);
	}
	rules->num_rules = declared->num_rules;
	for (int i = 0; i < declared->num_rules; i++)
	{
		cl_rule_test **test = LAKE_OWNER(cl_rule_test, CurrentMemoryContext);
		cl_rule rule = declared->rules[i];

		lake_check(cl_rule_test_create(schema, &rule, test));
		rule.name = pstrdup(rule.name);
		rule.expression = pstrdup(rule.expression);
		rules->rules[i] = (Rule){rule, *test};
	}
	return rules;
}

static void
report_violation(Relation relation, const cl_rule *rule)
{
	static const char *const kinds[] = {[CL_RULE_CHECK] = "check constraint",
	                                    [CL_RULE_INVARIANT] = "the invariant of column",
	                                    [CL_RULE_GENERATED] = "the expression of generated column"};
	const char *name = lake_from_utf8(rule->name);
	const char *expression = lake_from_utf8(rule->expression);

	ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
	        errmsg("new row for relation \"%s\" violates %s \"%s\"",
	               RelationGetRelationName(relation), kinds[rule->kind], name),
	        rule->kind == CL_RULE_GENERATED
	            ? errdetail("The Delta table requires the column to equal %s.", expression)
	            : errdetail("The Delta table requires %s to be true, and not null.", expression),
	        errtableconstraint(relation, name));
}

void
rules_check(const RowRules *rules, Relation relation, const cl_value *row)
{
	ListCell *cell;

	foreach (cell, rules->required_fields)
	{
		if (unlikely(row[lfirst_int(cell)].is_null))
			ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
			        errmsg("null value in column \"%s\" of relation \"%s\" violates not-null "
			               "constraint",
			               lake_from_utf8(rules->schema->fields[lfirst_int(cell)].name),
			               RelationGetRelationName(relation)),
			        errdetail("The Delta table does not let the column be null."),
			        errtable(relation));
	}
	for (int i = 0; i < rules->num_rules; i++)
	{
		bool holds;

		lake_check(cl_rule_test_row(rules->rules[i].test, row, &holds));
		if (!holds)
			report_violation(relation, &rules->rules[i].declared);
	}
}
