/* ALTER TABLE ... SET and RESET of a native table's options. */
#pragma once

#include "nodes/nodes.h"

/* Whether the statement sets or resets options, of whatever relation. */
extern bool alter_options_wanted(const Node *statement);

/* NULL stands for the default access method. */
extern bool alter_options_names_our_method(const char *access_method);

/*
 * If it does so for a native or a partitioned table, or one that it makes native, locks the table,
 * checks the caller's right and the options, and stores them. Those subcommands are then removed
 * from the statement.
 */
extern void alter_options_take(Node *statement);
