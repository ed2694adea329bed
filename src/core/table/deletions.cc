#include "core/table/deletions.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/delta/conflicts.h"
#include "core/table/row_reader.h"

namespace carbonlake {
namespace {

const std::shared_ptr<const delta::AddFile>& FileAt(const DeltaSnapshot& snapshot, uint64_t file) {
  if (file >= snapshot.size()) {
    throw Error(ErrorCode::kInvalidArgument, Cat("the table has no file number ", file));
  }
  return (*snapshot.state().files)[file];
}

}  // namespace

delta::Positions& Deletions::Edit(const std::shared_ptr<const delta::AddFile>& file) {
  auto found = files_.find(file.get());
  if (found == files_.end()) {
    found = files_.emplace(file.get(), File{file, std::make_shared<delta::Positions>()}).first;
  }
  std::shared_ptr<delta::Positions>& positions = found->second.positions;
  if (positions.use_count() > 1) positions = std::make_shared<delta::Positions>(*positions);
  return *positions;
}

int64_t Deletions::AddPositions(const std::shared_ptr<const delta::AddFile>& file,
                                const delta::Positions& added) {
  delta::Positions& positions = Edit(file);
  const uint64_t before = positions.count();
  positions.Add(added);
  const auto num_added = static_cast<int64_t>(positions.count() - before);
  count_ += num_added;
  return num_added;
}

bool Deletions::Add(const DeltaSnapshot& snapshot, int64_t row_id) {
  const bool added = Edit(FileAt(snapshot, FileOfRow(row_id))).Add(PositionOfRow(row_id));
  count_ += added ? 1 : 0;
  return added;
}

int64_t Deletions::AddFile(const DeltaSnapshot& snapshot, size_t file) {
  const auto& entry = FileAt(snapshot, file);
  delta::Positions live;
  live.AddFirst(snapshot.CountRows(file));
  live.Remove(*snapshot.DeletedPositions(file));
  return AddPositions(entry, live);
}

void Deletions::Merge(const Deletions& other) {
  if (&other == this) return;
  for (const auto& [key, file] : other.files_) {
    if (files_.emplace(key, file).second) {
      count_ += static_cast<int64_t>(file.positions->count());
    } else {
      AddPositions(file.seen, *file.positions);
    }
  }
}

bool Deletions::Contains(const DeltaSnapshot& snapshot, int64_t row_id) const {
  const auto found = files_.find(FileAt(snapshot, FileOfRow(row_id)).get());
  return found != files_.end() && found->second.positions->Contains(PositionOfRow(row_id));
}

size_t Deletions::Locate(const DeltaSnapshot& snapshot, const File& file) {
  const std::optional<size_t> index = snapshot.Find(*file.seen);
  if (!index || FileAt(snapshot, *index)->VectorId() != file.seen->VectorId()) {
    delta::ThrowConflict(snapshot.location().key,
                         Cat("Another transaction ", index ? "deleted rows of" : "removed",
                             " data file \"", file.seen->path, "\"."));
  }
  return *index;
}

std::shared_ptr<const DeltaSnapshot> Deletions::HideIn(const DeltaSnapshot& snapshot) const {
  DeltaSnapshot::Hidden hidden = snapshot.hidden();
  for (const auto& [key, file] : files_) hidden.emplace(Locate(snapshot, file), file.positions);
  return std::make_shared<const DeltaSnapshot>(snapshot.location(), snapshot.state(),
                                               std::move(hidden));
}

void Deletions::Rewrite(const DeltaSnapshot& snapshot,
                        const std::function<void(const Cell*)>& copy) {
  std::vector<DeltaSnapshot::Part> parts;
  for (const auto& [key, file] : files_) {
    const size_t index = Locate(snapshot, file);
    if (file.positions->count() + file.seen->num_deleted() < snapshot.CountRows(index)) {
      parts.push_back({index, file.positions});
    }
  }
  std::sort(parts.begin(), parts.end(),
            [](const auto& a, const auto& b) { return a.file < b.file; });
  ForEachWholeRow(snapshot.Subset(parts), [&](int64_t, const Cell* row) {
    copy(row);
    ++num_copied_;
  });
  rewritten_ = true;
}

}  // namespace carbonlake
