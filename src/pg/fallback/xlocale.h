/* A PostgreSQL that was built on an older glibc, as conda-forge's is, includes this header. */
#pragma once

#include <locale.h>
