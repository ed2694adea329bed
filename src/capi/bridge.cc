#include "capi/bridge.h"

#include <hwy/targets.h>

#include <cstdio>
#include <new>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/threads.h"

namespace carbonlake::capi {
namespace {

static_assert(static_cast<int>(ErrorCode::kConfigurationLimit) == CL_CONFIGURATION_LIMIT);
static_assert(static_cast<int>(TypeId::kStruct) == CL_STRUCT);
static_assert(static_cast<int>(Kind::kBytes) == CL_KIND_BYTES);

cl_error last_error;

cl_status Record(cl_status status, const char* message, const char* detail, const char* hint) {
  std::snprintf(last_error.message, sizeof(last_error.message), "%s", message);
  std::snprintf(last_error.detail, sizeof(last_error.detail), "%s", detail);
  std::snprintf(last_error.hint, sizeof(last_error.hint), "%s", hint);
  return status;
}

std::vector<Field> ImportFields(const cl_field* fields, int count) {
  std::vector<Field> result;
  for (int i = 0; i < count; ++i) {
    const cl_field& field = fields[i];
    result.push_back(
        {.name = field.name,
         .type = ImportType(field.type),
         .nullable = field.nullable,
         .physical_name = field.physical_name != nullptr ? field.physical_name : field.name,
         .field_id = field.field_id,
         .pg_type = field.pg_type != nullptr ? field.pg_type : ""});
  }
  return result;
}

// The type without its children, which takes no allocation.
Type ImportOutline(const cl_type& type) {
  return {.id = static_cast<TypeId>(type.id), .precision = type.precision, .scale = type.scale};
}

}  // namespace

cl_status RecordFailure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return Record(static_cast<cl_status>(error.code()), error.what(), error.detail().c_str(),
                  error.hint().c_str());
  } catch (const std::bad_alloc&) {
    return Record(CL_OUT_OF_MEMORY, "out of memory", "", "Lower carbonlake.memory_limit.");
  } catch (const std::exception& error) {
    return Record(CL_INTERNAL, "internal error in carbonlake", error.what(), "");
  } catch (...) {
    return Record(CL_INTERNAL, "internal error in carbonlake", "", "");
  }
}

Type ImportType(const cl_type& type) {
  Type result = ImportOutline(type);
  result.children = ImportFields(type.children, type.num_children);
  return result;
}

Schema ImportSchema(const cl_schema& schema) {
  return ImportFields(schema.fields, schema.num_fields);
}

Value ImportValue(const cl_value& value, Kind kind) {
  if (value.is_null) return {};
  if (kind == Kind::kInt64) return Int128{value.int64};
  if (kind == Kind::kInt128) return Int128{value.int128};
  if (kind == Kind::kDouble) return value.real;
  return std::string(value.bytes.data, value.bytes.size);
}

SchemaView::SchemaView(const Schema& schema)
    : view_{static_cast<int>(schema.size()), Export(schema)} {}

const cl_field* SchemaView::Export(const std::vector<Field>& fields) {
  if (fields.empty()) return nullptr;
  std::vector<cl_field>& level = levels_.emplace_back();
  for (const Field& field : fields) {
    const Type& type = field.type;
    level.push_back({field.name.c_str(),
                     {static_cast<cl_type_id>(type.id), type.precision, type.scale,
                      static_cast<int>(type.children.size()), Export(type.children)},
                     field.nullable,
                     field.physical_name.c_str(),
                     field.field_id,
                     field.pg_type.empty() ? nullptr : field.pg_type.c_str()});
  }
  return level.data();
}

}  // namespace carbonlake::capi

using namespace carbonlake;

const cl_error* cl_last_error() { return &capi::last_error; }

const char* cl_next_warning() {
  static std::vector<std::string> warnings;
  static size_t next = 0;
  if (next == warnings.size()) {
    warnings = TakeWarnings();
    next = 0;
  }
  return next < warnings.size() ? warnings[next++].c_str() : nullptr;
}

void cl_set_max_threads(int count) { SetMaxThreads(count); }

void cl_set_memory_limit(size_t limit_bytes) { SetMemoryLimit(limit_bytes); }

void cl_set_simd(bool enabled) { hwy::SetSupportedTargetsForTest(enabled ? 0 : HWY_STATIC_TARGET); }

void cl_set_cancel_check(bool (*requested)()) { SetCancelCheck(requested); }

cl_kind cl_type_kind(const cl_type* type) {
  return static_cast<cl_kind>(capi::ImportOutline(*type).kind());
}

bool cl_type_widens(const cl_type* from, const cl_type* to) {
  return CanWiden(capi::ImportOutline(*from), capi::ImportOutline(*to));
}

void cl_type_name(const cl_type* type, char* out, size_t size_bytes) {
  out[0] = '\0';
  capi::Guard(
      [&] { std::snprintf(out, size_bytes, "%s", capi::ImportType(*type).ToString().c_str()); });
}
