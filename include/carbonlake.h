/*
 * The core's C API, and all that the shim sees of it.
 *
 * One thread calls it. No function throws, calls back into the host or keeps a pointer that it
 * was given, unless it says so. Strings are UTF-8. Every *_free function accepts NULL.
 */
#pragma once

#include "carbonlake/aggregate.h"
#include "carbonlake/base.h"
#include "carbonlake/change.h"
#include "carbonlake/deletions.h"
#include "carbonlake/expr.h"
#include "carbonlake/inspect.h"
#include "carbonlake/join.h"
#include "carbonlake/query.h"
#include "carbonlake/spill.h"
#include "carbonlake/store.h"
#include "carbonlake/table.h"
#include "carbonlake/threads.h"
#include "carbonlake/write.h"
