// What every entry point of the C API shares.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "carbonlake/base.h"
#include "core/base/value.h"
#include "core/exec/source.h"

struct cl_source {
  carbonlake::Source source;
};

namespace carbonlake::capi {

// Records the exception being handled, for cl_last_error().
cl_status RecordFailure() noexcept;

template <typename Body>
cl_status Guard(Body&& body) noexcept {
  try {
    body();
    return CL_OK;
  } catch (...) {
    return RecordFailure();
  }
}

Type ImportType(const cl_type& type);
Schema ImportSchema(const cl_schema& schema);
Value ImportValue(const cl_value& value, Kind kind);

// A C view of a schema, which must outlive it.
class SchemaView {
 public:
  explicit SchemaView(const Schema& schema);
  SchemaView(const SchemaView&) = delete;
  SchemaView& operator=(const SchemaView&) = delete;

  const cl_schema* get() const { return &view_; }

 private:
  const cl_field* Export(const std::vector<Field>& fields);

  std::deque<std::vector<cl_field>> levels_;
  cl_schema view_;
};

}  // namespace carbonlake::capi
