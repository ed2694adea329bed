#include "core/table/write/spilled_run.h"

#include <algorithm>

namespace carbonlake {
namespace {

using Location = RunFetcher::Location;

constexpr uint64_t kWindowRows = 512;

}  // namespace

SpilledRun::SpilledRun(const RowBuffer& buffer, const std::shared_ptr<SpillFile>& file,
                       const std::function<void()>& poll)
    : arrivals_(buffer.arrivals()) {
  const uint64_t start_bytes = file->size_bytes();
  try {
    Write(buffer, file, poll);
  } catch (...) {
    file->Truncate(start_bytes);
    throw;
  }
}

void SpilledRun::Write(const RowBuffer& buffer, const std::shared_ptr<SpillFile>& file,
                       const std::function<void()>& poll) {
  const std::vector<const char*> records = buffer.SortedRecords(poll);
  std::vector<Location> locations(records.size());
  MemoryReservation reservation;
  reservation.Resize(records.size() * (sizeof(const char*) + sizeof(Location)));

  const uint64_t start_bytes = file->size_bytes();
  const size_t block_bytes = RowBlockBytes();
  ExtentWriter writer(file);
  for (size_t i = 0; i < records.size(); ++i) {
    if (i + kPrefetchRecords < records.size()) PrefetchRecord(records[i + kPrefetchRecords]);
    const Location location{static_cast<uint32_t>(writer.size_bytes()), RecordSize(records[i])};
    locations[RecordArrival(records[i]) - arrivals_.begin] = location;
    if (blocks_.empty() || blocks_.back().extent.size_bytes >= block_bytes) {
      poll();
      blocks_.push_back({{file, start_bytes + location.offset_bytes, 0}, 0});
    }
    blocks_.back().extent.size_bytes += location.size_bytes;
    ++blocks_.back().num_rows;
    writer.Append(records[i]);
  }
  records_ = writer.Finish();
  file->Append(
      {reinterpret_cast<const char*>(locations.data()), locations.size() * sizeof(Location)});
}

const char* RunFetcher::Fetch(const SpilledRun& run, uint64_t arrival, Buffer* out) {
  const RecordExtent& records = run.records();
  if (arrival < window_.begin || arrival >= window_.end) {
    const uint64_t first = (arrival - run.arrivals().begin) / kWindowRows * kWindowRows;
    window_ = {};
    locations_.resize(std::min(kWindowRows, run.arrivals().size() - first));
    records.file->ReadAt(
        records.offset_bytes + records.size_bytes + first * sizeof(Location),
        {reinterpret_cast<char*>(locations_.data()), locations_.size() * sizeof(Location)});
    window_.begin = run.arrivals().begin + first;
    window_.end = window_.begin + locations_.size();
  }
  const Location location = locations_[arrival - window_.begin];
  char* record = out->Reserve<char>(location.size_bytes);
  records.file->ReadAt(records.offset_bytes + location.offset_bytes, {record, location.size_bytes});
  return record;
}

}  // namespace carbonlake
