#include "carbonlake/maintain.h"

#include <vector>

#include "capi/change.h"
#include "capi/table.h"
#include "capi/write.h"
#include "core/base/memory.h"
#include "core/delta/checkpoint_writer.h"
#include "core/delta/retention.h"
#include "core/exec/preaggregate_files.h"
#include "core/table/maintain/compaction.h"
#include "core/table/maintain/vacuum.h"

using namespace carbonlake;
using capi::AsDelta;
using capi::Guard;

struct cl_compaction {
  Compaction compaction;
};

struct cl_vacuum {
  Vacuum vacuum;
};

namespace {

static_assert(static_cast<int>(CompactionMode::kPurge) == CL_COMPACT_PURGE);

cl_file_totals ExportTotals(const FileTotals& totals) {
  return {totals.num_files, totals.size_bytes, totals.num_rows};
}

}  // namespace

cl_status cl_compaction_create(const cl_snapshot* base, const cl_compaction_request* request,
                               cl_compaction** out) {
  return Guard([&] {
    CompactionRequest imported{.mode = static_cast<CompactionMode>(request->mode),
                               .options = capi::ImportWriteOptions(*request->options),
                               .use_vectors = request->options->deletion_vectors,
                               .keeps_layout = request->keeps_layout,
                               .budget_bytes = request->budget_bytes};
    if (request->partitions != nullptr) imported.partitions = request->partitions;
    *out = new cl_compaction{Compaction(std::move(imported), AsDelta(base))};
  });
}

void cl_compaction_free(cl_compaction* compaction) { delete compaction; }

cl_status cl_compaction_plan(cl_compaction* compaction, cl_file_totals* out) {
  return Guard([&] { *out = ExportTotals(compaction->compaction.Plan()); });
}

cl_status cl_compaction_run(cl_compaction* compaction, const char* file_prefix, int64_t* files_done,
                            int64_t* bytes_done, int64_t* rows_done) {
  return Guard([&] {
    compaction->compaction.Run(file_prefix, {files_done, bytes_done, rows_done});
  });
}

cl_status cl_compaction_catch_up(cl_compaction* compaction, const cl_snapshot* newest,
                                 bool* complete) {
  return Guard([&] { *complete = compaction->compaction.CatchUp(AsDelta(newest)); });
}

cl_status cl_compaction_count(const cl_compaction* compaction, int64_t* num_removed,
                              cl_file_totals* added) {
  return Guard([&] {
    *num_removed = compaction->compaction.CountOldFiles();
    *added = ExportTotals(compaction->compaction.CountNewFiles());
  });
}

cl_status cl_compaction_change(const cl_compaction* const* compactions, int count,
                               const char* user_name, uint64_t transaction_id, cl_change** out) {
  return Guard([&] {
    std::vector<const Compaction*> all(count);
    for (int i = 0; i < count; ++i) all[i] = &compactions[i]->compaction;
    *out = nullptr;
    std::optional<ChangeRequest> request = Compaction::MakeChange(all);
    if (!request) return;
    request->commit.user_name = user_name;
    request->transaction_id = transaction_id;
    *out = new cl_change(std::move(*request));
  });
}

int64_t cl_snapshot_retention_millis(const cl_snapshot* snapshot) {
  int64_t millis = INT64_MAX;
  Guard([&] {
    millis = delta::TombstoneRetentionMillis(AsDelta(snapshot)->state().definition->metadata);
  });
  return millis;
}

cl_status cl_snapshot_lacks_checkpoint(const cl_snapshot* snapshot, bool* out) {
  return Guard([&] {
    const DeltaSnapshot& table = *AsDelta(snapshot);
    *out = delta::IsCheckpointOverdue(table.location(), table.state());
  });
}

cl_status cl_vacuum_begin(const char* location, cl_vacuum** out) {
  return Guard([&] { *out = new cl_vacuum{Vacuum(ParseLocation(location))}; });
}

void cl_vacuum_free(cl_vacuum* vacuum) { delete vacuum; }

cl_status cl_vacuum_plan(cl_vacuum* vacuum, const cl_snapshot* newest, const cl_vacuum_rules* rules,
                         cl_file_totals* out) {
  return Guard([&] {
    const uint64_t* running = rules->running_transactions;
    vacuum->vacuum.Plan(*AsDelta(newest),
                        {.retain_millis = rules->retain_millis,
                         .log_retain_millis = rules->log_retain_millis,
                         .keep_version = rules->keep_version,
                         .is_only_writer = rules->is_only_writer,
                         .erases = rules->erases,
                         .dry_run = rules->dry_run,
                         .next_transaction = rules->next_transaction,
                         .running_transactions = {running, running + rules->num_running}});
    *out = {.num_files = std::ssize(vacuum->vacuum.doomed())};
    for (const FolderFile& file : vacuum->vacuum.doomed()) {
      out->size_bytes += static_cast<int64_t>(file.size_bytes);
    }
  });
}

const char* cl_vacuum_path(const cl_vacuum* vacuum, int64_t index) {
  return vacuum->vacuum.doomed()[index].path.c_str();
}

cl_status cl_vacuum_delete(cl_vacuum* vacuum, int64_t* files_done) {
  return Guard([&] { vacuum->vacuum.Delete(files_done); });
}

cl_status cl_preaggregate_sweep(const char* folder, const cl_snapshot* newest) {
  return Guard([&] { exec::SweepPreaggregateFolder(folder, {.files = {newest->snapshot}}); });
}

void cl_cache_clear(void) {
  Guard([] { cache::Clear(); });
}
