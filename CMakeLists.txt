# The core and its C API, as one static library with no PostgreSQL header. The Makefile drives this.
cmake_minimum_required(VERSION 3.22)
project(carbonlake CXX)

option(CARBONLAKE_TESTS "Build the unit tests" OFF)
option(CARBONLAKE_WERROR "Treat warnings as errors" OFF)
option(CARBONLAKE_UNITY "Compile sources in groups: faster from scratch, slower after an edit" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set_property(GLOBAL PROPERTY TARGET_MESSAGES OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")

# Fused multiply-add would round differently from PostgreSQL's own arithmetic.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(CARBONLAKE_WERROR)
  add_compile_options(-Werror)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/core/*.cc src/capi/*.cc)
add_library(carbonlake_core STATIC ${SOURCES})

# Most of a source's compile time goes to headers and templates that its neighbours use too. So up to
# eight sources of a folder compile as one, and their private names must not clash.
set_target_properties(carbonlake_core PROPERTIES
  UNITY_BUILD ${CARBONLAKE_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS SOURCES)
  # Highway includes such a source in itself, once for each SIMD target.
  file(STRINGS ${source} includes_itself REGEX "foreach_target.h")
  if(NOT includes_itself)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND seen_${folder} ${source})
    list(LENGTH seen_${folder} count)
    math(EXPR batch "(${count} - 1) / 8")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endif()
endforeach()

target_include_directories(carbonlake_core PUBLIC src include)
file(STRINGS src/libraries.txt LIBRARIES)
target_link_libraries(carbonlake_core PUBLIC ${LIBRARIES})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(carbonlake_core PRIVATE -ftree-vectorize -fvect-cost-model=dynamic)
endif()

if(CARBONLAKE_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE TEST_SOURCES CONFIGURE_DEPENDS test/unit/*.cc)
  add_executable(unit_tests ${TEST_SOURCES})
  target_include_directories(unit_tests PRIVATE test)
  target_compile_options(unit_tests PRIVATE -O0)
  target_link_libraries(unit_tests PRIVATE carbonlake_core GTest::gmock GTest::gtest_main)
endif()
