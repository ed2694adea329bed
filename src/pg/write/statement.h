/* Watches the statements that change rows, since the access method is told only their command id.
 */
#pragma once

#include "nodes/nodes.h"
#include "utils/relcache.h"

/* Installs the executor's hooks, and defines carbonlake.multiple_matches. */
extern void statement_init(void);

/* Whether a running statement with this command id is, or has a CTE that is, of this kind. */
extern bool statement_is(CommandId command, CmdType operation);

/* The command has updated a row and met it again. Raises an error unless that is allowed. */
extern void statement_check_second_match(Relation relation, CommandId command);

/* Whether the session has a cursor that WHERE CURRENT OF could name. */
extern bool statement_has_open_cursor(void);
