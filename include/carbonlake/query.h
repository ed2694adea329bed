/* Queries over a source. */
#pragma once

#include "carbonlake/base.h"
