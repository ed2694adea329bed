// Which table features we can read, and which we can write.
#pragma once

#include <string_view>

#include "core/delta/actions.h"

namespace carbonlake::delta {

// Marks a table that only its PostgreSQL database may write.
inline constexpr std::string_view kManagedFeature = "carbonlakeManaged";

// The properties that put features to use.
inline constexpr char kEnableVectors[] = "delta.enableDeletionVectors";
inline constexpr char kMappingMode[] = "delta.columnMapping.mode";
inline constexpr char kMaxColumnId[] = "delta.columnMapping.maxColumnId";
inline constexpr char kEnableCommitTimestamps[] = "delta.enableInCommitTimestamps";
inline constexpr char kTimestampsFromVersion[] = "delta.inCommitTimestampEnablementVersion";
inline constexpr char kTimestampsFromMillis[] = "delta.inCommitTimestampEnablementTimestamp";

// Whether the protocol lists `feature`, or has a version that implies it.
bool HasFeature(const Protocol& protocol, std::string_view feature);

// Lists `feature` for writers, and for readers if it concerns them. A protocol that implied
// features comes to list them.
void AddFeature(Protocol* protocol, std::string_view feature);

// Takes away a feature that concerns only writers. If the plain protocol implies those that are
// left, it takes their list's place, since more engines can write under it.
void DropFeature(Protocol* protocol, std::string_view feature);

bool HasCommitTimestamps(const Protocol& protocol, const Metadata& metadata);

// Each throws kUnsupported, naming the version or the feature that stands in the way.
void CheckReadable(const Protocol& protocol, std::string_view table_key);
void CheckWritable(const Protocol& protocol, std::string_view table_key);

}  // namespace carbonlake::delta
