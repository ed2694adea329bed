#include "carbonlake/tail.h"

#include "capi/bridge.h"
#include "core/table/tail/tail_reader.h"

using namespace carbonlake;
using capi::Guard;

struct cl_tail {
  TailReader reader;
};

namespace {

StoredRowFormat ImportRowFormat(const cl_tail_format& format) {
  return {{format.fields, static_cast<size_t>(format.num_columns)},
          {reinterpret_cast<const Kind*>(format.kinds), static_cast<size_t>(format.num_fields)}};
}

}  // namespace

size_t cl_tail_max_size(const cl_tail_format* format, const cl_value* row) {
  return ImportRowFormat(*format).MaxSize(reinterpret_cast<const Cell*>(row));
}

size_t cl_tail_encode(const cl_tail_format* format, const cl_value* row, char* out) {
  return ImportRowFormat(*format).Encode(reinterpret_cast<const Cell*>(row), out);
}

cl_status cl_tail_decode(const cl_tail_format* format, cl_bytes stored, cl_value* row) {
  return Guard([&] {
    ImportRowFormat(*format).Decode({stored.data, stored.size}, reinterpret_cast<Cell*>(row));
  });
}

cl_status cl_tail_open(const cl_tail_format* format, const char* table, const char* generation,
                       int64_t settled, cl_tail** out) {
  return Guard([&] {
    const auto [fields, kinds] = ImportRowFormat(*format);
    *out = new cl_tail{TailReader({{fields.begin(), fields.end()}, {kinds.begin(), kinds.end()}},
                                  table, generation, settled)};
  });
}

void cl_tail_free(cl_tail* tail) { delete tail; }

int64_t cl_tail_first_wanted(const cl_tail* tail) { return tail->reader.first_wanted(); }

cl_status cl_tail_append(cl_tail* tail, int64_t position, uint64_t id, cl_bytes stored) {
  return Guard([&] { tail->reader.Append(position, id, {stored.data, stored.size}); });
}

cl_status cl_source_add_tail(cl_source* source, cl_tail* tail) {
  return Guard([&] { tail->reader.AddTo(&source->source); });
}
