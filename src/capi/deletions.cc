#include "carbonlake/deletions.h"

#include "capi/table.h"
#include "core/base/error.h"

using namespace carbonlake;
using capi::AsDelta;
using capi::Guard;

cl_status cl_deletions_create(cl_deletions** out) {
  return Guard([&] { *out = new cl_deletions; });
}

void cl_deletions_free(cl_deletions* deletions) { delete deletions; }

cl_status cl_deletions_add(cl_deletions* deletions, const cl_snapshot* snapshot, int64_t row_id,
                           bool* added) {
  return Guard([&] {
    const bool is_new = deletions->rows.Add(*AsDelta(snapshot), row_id);
    if (added != nullptr) *added = is_new;
  });
}

cl_status cl_deletions_add_file(cl_deletions* deletions, const cl_snapshot* snapshot, int64_t index,
                                int64_t* num_added) {
  return Guard([&] { *num_added = deletions->rows.AddFile(*AsDelta(snapshot), index); });
}

cl_status cl_deletions_contains(const cl_deletions* deletions, const cl_snapshot* snapshot,
                                int64_t row_id, bool* out) {
  return Guard([&] { *out = deletions->rows.Contains(*AsDelta(snapshot), row_id); });
}

cl_status cl_deletions_merge(cl_deletions* into, const cl_deletions* from) {
  return Guard([&] { into->rows.Merge(from->rows); });
}

cl_status cl_source_hide(cl_source* source, const cl_deletions* deletions) {
  return Guard([&] {
    if (deletions->rows.count() == 0) return;
    for (auto& files : source->source.files) {
      if (const auto* snapshot = dynamic_cast<const DeltaSnapshot*>(files.get())) {
        files = deletions->rows.HideIn(*snapshot);
      }
    }
  });
}

cl_status cl_deletions_rewrite(cl_deletions* deletions, const cl_snapshot* snapshot,
                               cl_pending* pending) {
  return Guard([&] {
    deletions->rows.Rewrite(*AsDelta(snapshot), [&](const Cell* row) {
      const cl_status status = cl_pending_append(pending, reinterpret_cast<const cl_value*>(row));
      if (status == CL_OK) return;
      const cl_error& error = *cl_last_error();
      throw Error(static_cast<ErrorCode>(status), error.message, error.detail, error.hint);
    });
  });
}
