#pragma once

#include "utils/relcache.h"

/*
 * If carbonlake.adopt() is creating this native table, gives it the existing Delta table and
 * returns true. Its options are stored already.
 */
extern bool adopt_new_table(Relation relation);
