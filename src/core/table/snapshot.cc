#include "core/table/snapshot.h"

#include "core/base/error.h"
#include "core/table/delta_tables.h"
#include "core/table/parquet_listing.h"
#include "core/table/parquet_snapshot.h"

namespace carbonlake {

std::shared_ptr<const Snapshot> OpenSnapshot(std::string_view location, int64_t version) {
  const Location table = ParseLocation(location);
  if (auto snapshot = OpenDeltaTable(table, version)) return snapshot;
  ParquetListing listing = ListParquet(table);
  if (listing.objects.empty()) {
    throw Error(ErrorCode::kNotFound, Cat("folder \"", table.key, "\" is not a table"),
                "It has no _delta_log and no Parquet file.");
  }
  if (version >= 0) {
    throw Error(
        ErrorCode::kInvalidArgument,
        Cat("cannot read version ", version, " of \"", table.key, "\": it is not a Delta table"),
        "Plain Parquet has no versions.");
  }
  return ParquetSnapshot::Open(table, std::move(listing));
}

}  // namespace carbonlake
