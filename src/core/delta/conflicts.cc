#include "core/delta/conflicts.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/file_bounds.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"
#include "core/delta/retention.h"
#include "core/delta/write_rules.h"

namespace carbonlake::delta {

void ThrowConflict(std::string_view table_key, std::string cause) {
  throw Error(
      ErrorCode::kConflict,
      Cat("could not serialize access due to concurrent update of Delta table \"", table_key, '"'),
      std::move(cause), "The transaction might succeed if retried.");
}

void CheckSameDefinition(const TableState& base, const TableState& newest,
                         std::string_view table_key) {
  const TableDefinition& before = *base.definition;
  const TableDefinition& after = *newest.definition;
  if (newest.version < base.version || before.metadata.id != after.metadata.id) {
    ThrowConflict(table_key, "The table was replaced by another.");
  }
  if (&before == &after) return;
  if (before.schema != after.schema || before.mapping != after.mapping) {
    ThrowConflict(table_key, "Another transaction changed the table's columns.");
  }
  if (PurgedVersion(before.metadata) != PurgedVersion(after.metadata)) {
    ThrowConflict(table_key, "The table was purged, which deletes the files of running writes.");
  }
  if (before.partition_fields != after.partition_fields) {
    ThrowConflict(table_key, "Another transaction changed the table's partitioning.");
  }
  if (CheckWritable(before, false, table_key) != CheckWritable(after, false, table_key)) {
    ThrowConflict(table_key, "Another transaction changed the table's constraints.");
  }
}

bool ReadSet::IsChangedBy(std::string_view actions, std::string_view key) const {
  bool removes = false;
  bool adds = false;
  bool adds_to_ours = false;
  bool says_it_read = false;
  ForEachAction(actions, key, [&](const Json& action, JsonParser&) {
    const auto changes_data = [&](std::string_view name) {
      return !action[name].null() && action[name]["dataChange"].text != "false";
    };
    const Json& info = action["commitInfo"];
    says_it_read |= info["isBlindAppend"].text == "false" || info["operation"].text == "MERGE";
    removes |= changes_data("remove");
    if (!changes_data("add")) return;
    adds = true;
    adds_to_ours =
        adds_to_ours || partitions_.contains(PartitionKey(*table_, ParseAdd(action["add"])));
  });
  // A file that is removed from our partitions matters only if we change it too, and that shows in
  // the table's state.
  return whole_table_ ? adds || removes : adds_to_ours && (removes || says_it_read);
}

void ReadSet::Check(const Location& table, int64_t first, int64_t last) const {
  if (!whole_table_ && partitions_.empty()) return;
  for (int64_t version = first; version <= last; ++version) {
    CheckCancel();
    const std::optional<ObjectInfo> commit = table.store->Stat(CommitKey(table.key, version));
    if (!commit) {
      ThrowConflict(table.key, Cat("Version ", version, " came meanwhile, and has left the log."));
    }
    if (IsChangedBy(ReadLogFile(*table.store, *commit), commit->key)) {
      ThrowConflict(table.key, Cat("Version ", version,
                                   " changed rows that this transaction may have depended on."));
    }
  }
}

}  // namespace carbonlake::delta
