# Builds the core with CMake, and links it to the shim with PGXS.
PG_CONFIG ?= pg_config
BUILD ?= build/core
JOBS ?= $(shell nproc)
WERROR ?= OFF
# The supported major versions of PostgreSQL. ./dev reads this line, and prefers the first.
PG_MAJORS = 18 17 16 15
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" extension.control)

CORE = $(BUILD)/libcarbonlake_core.a
MODULE_big = carbonlake
OBJS := $(patsubst %.c,%.o,$(sort $(shell find src/pg -name '*.c')))
MODULEDIR = extension
DATA_built = carbonlake.control carbonlake--$(EXTVERSION).sql
DATA = $(wildcard upgrades/carbonlake--*--*.sql)
EXTRA_CLEAN = $(BUILD)

# "make installcheck REGRESS=name" or "ISOLATION=name" runs that test alone.
ifeq ($(REGRESS)$(ISOLATION),)
REGRESS := $(basename $(notdir $(sort $(wildcard sql/*.sql))))
ISOLATION := $(basename $(notdir $(sort $(wildcard test/isolation/specs/*.spec))))
endif
REGRESS_OPTS = --load-extension=carbonlake --encoding=UTF8 --no-locale
ISOLATION_OPTS := $(REGRESS_OPTS) --inputdir=test/isolation

PG_CPPFLAGS = -Iinclude -Isrc -idirafter src/pg/fallback
PG_CFLAGS = -fno-semantic-interposition $(if $(filter ON,$(WERROR)),-Werror)
SHLIB_LINK = $(CORE) $(addprefix -l,$(shell cat src/libraries.txt)) -lstdc++ -lm \
	-Wl,--version-script=src/pg/exports.map

# Bitcode would let the JIT inline nothing of use, and needs clang.
override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

ifeq ($(filter $(PG_MAJORS),$(MAJORVERSION)),)
$(error carbonlake supports only PostgreSQL $(sort $(PG_MAJORS)): set PG_CONFIG to the pg_config of one)
endif

# PostgreSQL may record a compiler that only its packager had, as conda-forge's build does.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
endif
# And this warning, which GCC has only since version 14.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))

# CMake's own make must not inherit our flags.
CMAKE_BUILD = MAKEFLAGS= MAKELEVEL= cmake --build $(BUILD) --parallel $(JOBS) --target

$(OBJS): $(BUILD)/postgres.stamp $(shell find include src/pg -name '*.h')
# Folders are prerequisites so that removing a source counts as a change.
$(shlib): $(CORE) src/pg/exports.map $(shell find src/pg -type d)

# Changes only when PG_CONFIG names another PostgreSQL, for which the shim must be compiled again.
$(BUILD)/postgres.stamp: FORCE
	@mkdir -p $(@D)
	@stamp='$(VERSION) $(includedir_server)'; [ "$$stamp" = "$$(cat $@ 2>/dev/null)" ] || echo "$$stamp" >$@

$(CORE): FORCE
	cmake -S . -B $(BUILD) -DCARBONLAKE_WERROR=$(WERROR) >/dev/null
	$(CMAKE_BUILD) carbonlake_core

unit_tests:
	cmake -S . -B $(BUILD) -DCARBONLAKE_WERROR=$(WERROR) -DCARBONLAKE_TESTS=ON >/dev/null
	$(CMAKE_BUILD) unit_tests fuzz_replay

carbonlake.control: extension.control
	cp $< $@

carbonlake--$(EXTVERSION).sql: src/pg/sql $(sort $(wildcard src/pg/sql/*.sql))
	cat $(filter %.sql,$^) >$@

.PHONY: FORCE unit_tests
