// What a table's properties say about how long its past is kept.
#pragma once

#include <cstdint>
#include <optional>

#include "core/delta/actions.h"

namespace carbonlake::delta {

inline constexpr int64_t kHourMillis = 3'600'000;
inline constexpr int64_t kDayMillis = 24 * kHourMillis;
inline constexpr int64_t kWeekMillis = 7 * kDayMillis;

// The version that the latest purge committed. Every earlier one is given up.
inline constexpr char kPurgedVersion[] = "carbonlake.purgedVersion";

// 0 if the table was never purged.
int64_t PurgedVersion(const Metadata& metadata);

// Keeping something too long harms nothing, so a duration that we cannot read is INT64_MAX.
int64_t TombstoneRetentionMillis(const Metadata& metadata);

// Nothing unless the table says. INT64_MAX too if it turns the cleanup of its log off.
std::optional<int64_t> LogRetentionMillis(const Metadata& metadata);

}  // namespace carbonlake::delta
