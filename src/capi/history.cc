#include "carbonlake/history.h"

#include "capi/table.h"
#include "core/delta/commit.h"
#include "core/delta/timeline.h"
#include "core/table/past_version.h"
#include "core/table/row_difference.h"

using namespace carbonlake;
using capi::AsDelta;
using capi::Guard;

struct cl_history {
  delta::Timeline timeline;
  delta::Timeline::Entry entry;  // The last one read.
};

namespace {

const char* TextOrNull(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

}  // namespace

cl_status cl_history_open(const cl_snapshot* current, const cl_bytes* actions, cl_history** out) {
  return Guard([&] {
    const DeltaSnapshot& table = *AsDelta(current);
    const std::string_view text =
        actions != nullptr ? std::string_view(actions->data, actions->size) : std::string_view();
    *out = new cl_history{delta::Timeline(table.location(), table.state(), text), {}};
  });
}

void cl_history_free(cl_history* history) { delete history; }

int64_t cl_history_size(const cl_history* history) {
  return static_cast<int64_t>(history->timeline.size());
}

cl_status cl_history_read(cl_history* history, int64_t index, cl_history_entry* out) {
  return Guard([&] {
    const delta::Timeline::Entry& entry = history->entry = history->timeline.Read(index);
    *out = {.version = entry.version,
            .committed_millis = entry.millis,
            .operation = TextOrNull(entry.info.operation),
            .user_name = TextOrNull(entry.info.user_name),
            .parameters_json = TextOrNull(entry.info.parameters_json),
            .metrics_json = TextOrNull(entry.info.metrics_json)};
  });
}

cl_status cl_history_find(cl_history* history, int64_t micros, int64_t* version) {
  return Guard(
      [&] { *version = history->timeline.VersionAt(FloorDiv(micros, 1000), delta::NowMillis()); });
}

cl_status cl_snapshot_check_not_vacuumed(const cl_snapshot* past, const cl_snapshot* current) {
  return Guard([&] { CheckNotVacuumed(*AsDelta(past), *AsDelta(current)); });
}

cl_status cl_snapshot_align(const cl_snapshot* past, const cl_snapshot* current,
                            cl_snapshot** out) {
  return Guard([&] { *out = new cl_snapshot(AlignColumns(AsDelta(past), *AsDelta(current))); });
}

cl_status cl_snapshot_check_restorable(const cl_snapshot* past, const cl_snapshot* current) {
  return Guard([&] { CheckRestorable(*AsDelta(past), *AsDelta(current)); });
}

cl_status cl_snapshot_difference(const cl_snapshot* before, const cl_snapshot* after,
                                 const int* fields, int num_fields, cl_snapshot** deleted,
                                 cl_snapshot** inserted) {
  return Guard([&] {
    const RowDifference difference =
        CompareRows(*AsDelta(before), *AsDelta(after), {fields, fields + num_fields});
    auto first = std::make_unique<cl_snapshot>(difference.deleted);
    *inserted = new cl_snapshot(difference.inserted);
    *deleted = first.release();
  });
}
