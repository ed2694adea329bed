/* Enforces what a Delta log asks of each row: NOT NULL, constraints and generated columns. */
#pragma once

#include "utils/relcache.h"

#include "carbonlake/change.h"

typedef struct RowRules RowRules;

/*
 * Lives in the current memory context, which `schema` must outlive. Raises an error that names the
 * feature if a rule cannot be evaluated.
 */
extern RowRules *rules_create(const cl_schema *schema, const cl_write_rules *declared);

/* Raises an error unless the row, which has a value for each field, may be stored. */
extern void rules_check(const RowRules *rules, Relation relation, const cl_value *row);
