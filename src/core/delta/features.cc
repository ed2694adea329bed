#include "core/delta/features.h"

#include <algorithm>

#include "core/base/error.h"

namespace carbonlake::delta {
namespace {

// From these versions on, a protocol lists its features.
constexpr int64_t kListingReaderVersion = 3;
constexpr int64_t kListingWriterVersion = 7;

struct Feature {
  std::string_view name;
  bool concerns_readers;
  bool writable;
  // The older protocol versions from which the feature is implied, or 0.
  int implied_by_reader = 0;
  int implied_by_writer = 0;
};

// We read every feature listed here, and any other that concerns only writers. Some that are
// writable are so only while the table makes no use of them: see write_rules.cc.
constexpr Feature kFeatures[] = {
    {"appendOnly", false, true, 0, 2},
    {"invariants", false, true, 0, 2},
    {"checkConstraints", false, true, 0, 3},
    {"changeDataFeed", false, true, 0, 4},
    {"generatedColumns", false, true, 0, 4},
    {"columnMapping", true, true, 2, 5},
    {"identityColumns", false, true, 0, 6},
    {"deletionVectors", true, true},
    {"allowColumnDefaults", false, true},
    {"domainMetadata", false, true},
    {"geospatial", true, false},
    {"inCommitTimestamp", false, true},
    {"timestampNanos", true, false},
    {"timestampNtz", true, true},
    {"typeWidening", true, true},
    {"typeWidening-preview", true, true},
    {"v2Checkpoint", true, true},
    {"vacuumProtocolCheck", true, true},
    {"variantType", true, true},
    {"variantType-preview", true, true},
    {"variantShredding", true, true},
    {"variantShredding-preview", true, true},
    {kManagedFeature, false, true},
};

const Feature* FindFeature(std::string_view name) {
  for (const Feature& feature : kFeatures) {
    if (feature.name == name) return &feature;
  }
  return nullptr;
}

bool Lists(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool Implies(const Protocol& protocol, const Feature& feature) {
  const auto within = [](int64_t version, int from, int64_t listing) {
    return from != 0 && version >= from && version < listing;
  };
  return within(protocol.min_reader_version, feature.implied_by_reader, kListingReaderVersion) ||
         within(protocol.min_writer_version, feature.implied_by_writer, kListingWriterVersion);
}

void List(Protocol* protocol, const Feature& feature) {
  if (!Lists(protocol->writer_features, feature.name)) {
    protocol->writer_features.emplace_back(feature.name);
  }
  if (feature.concerns_readers && !Lists(protocol->reader_features, feature.name)) {
    protocol->reader_features.emplace_back(feature.name);
    protocol->min_reader_version = kListingReaderVersion;
  }
}

[[noreturn]] void Refuse(std::string_view verb, std::string_view table_key, std::string_view what) {
  throw Error(ErrorCode::kUnsupported, Cat("cannot ", verb, " Delta table \"", table_key,
                                           "\": ", what, " is not supported"));
}

}  // namespace

bool HasFeature(const Protocol& protocol, std::string_view feature) {
  const Feature* known = FindFeature(feature);
  return Lists(protocol.reader_features, feature) || Lists(protocol.writer_features, feature) ||
         (known != nullptr && Implies(protocol, *known));
}

void AddFeature(Protocol* protocol, std::string_view feature) {
  const Feature* added = FindFeature(feature);
  if (added == nullptr) throw Error(ErrorCode::kInternal, Cat("unknown feature ", feature));
  const Protocol before = *protocol;
  for (const Feature& implied : kFeatures) {
    if (Implies(before, implied)) List(protocol, implied);
  }
  protocol->min_writer_version = kListingWriterVersion;
  List(protocol, *added);
}

void DropFeature(Protocol* protocol, std::string_view feature) {
  if (std::erase(protocol->writer_features, feature) == 0) return;
  const Protocol plain;
  const bool implied =
      std::all_of(protocol->writer_features.begin(), protocol->writer_features.end(),
                  [&](const std::string& name) { return HasFeature(plain, name); });
  if (implied && protocol->reader_features.empty()) *protocol = plain;
}

bool HasCommitTimestamps(const Protocol& protocol, const Metadata& metadata) {
  return HasFeature(protocol, "inCommitTimestamp") &&
         metadata.PropertyIs(kEnableCommitTimestamps, "true");
}

void CheckReadable(const Protocol& protocol, std::string_view table_key) {
  if (protocol.min_reader_version < 1 || protocol.min_reader_version > kListingReaderVersion) {
    Refuse("read", table_key, Cat("reader version ", protocol.min_reader_version));
  }
  for (const std::string& name : protocol.reader_features) {
    if (FindFeature(name) == nullptr)
      Refuse("read", table_key, Cat("reader feature \"", name, '"'));
  }
}

void CheckWritable(const Protocol& protocol, std::string_view table_key) {
  CheckReadable(protocol, table_key);
  if (protocol.min_writer_version < 1 || protocol.min_writer_version > kListingWriterVersion) {
    Refuse("write to", table_key, Cat("writer version ", protocol.min_writer_version));
  }
  std::vector<std::string> names = protocol.writer_features;
  for (const Feature& feature : kFeatures) {
    if (Implies(protocol, feature)) names.emplace_back(feature.name);
  }
  for (const std::string& name : names) {
    const Feature* feature = FindFeature(name);
    if (feature == nullptr || !feature->writable) {
      Refuse("write to", table_key, Cat("writer feature \"", name, '"'));
    }
  }
}

}  // namespace carbonlake::delta
