# Builds the core with CMake, and links it to the shim with PGXS.
PG_CONFIG ?= pg_config
BUILD ?= build/core
JOBS ?= $(shell nproc)
WERROR ?= OFF
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" extension.control)

CORE = $(BUILD)/libcarbonlake_core.a
MODULE_big = carbonlake
OBJS = $(patsubst %.c,%.o,$(wildcard src/pg/*.c src/pg/*/*.c))
MODULEDIR = extension
DATA_built = carbonlake.control carbonlake--$(EXTVERSION).sql
REGRESS = $(basename $(notdir $(sort $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=carbonlake --encoding=UTF8 --no-locale
EXTRA_CLEAN = $(BUILD)

PG_CPPFLAGS = -Iinclude -Isrc
PG_CFLAGS = $(if $(filter ON,$(WERROR)),-Werror)
SHLIB_LINK = $(CORE) $(addprefix -l,$(shell cat src/libraries.txt)) -lstdc++ -lm \
	-Wl,--exclude-libs,ALL

# Bitcode would let the JIT inline nothing of use, and needs clang.
override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard include/*.h include/*/*.h src/pg/*.h src/pg/*/*.h)
$(shlib): $(CORE)

$(CORE): FORCE
	cmake -S . -B $(BUILD) -DCARBONLAKE_WERROR=$(WERROR) >/dev/null
	MAKEFLAGS= MAKELEVEL= cmake --build $(BUILD) --target carbonlake_core --parallel $(JOBS)

carbonlake.control: extension.control
	cp $< $@

carbonlake--$(EXTVERSION).sql: $(sort $(wildcard src/pg/sql/*.sql))
	cat $^ >$@

.PHONY: FORCE
