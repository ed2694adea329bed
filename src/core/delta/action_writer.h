// Spells actions as JSON. Each Write function but the first gives an open object its members.
#pragma once

#include <string>
#include <string_view>

#include "core/base/json_writer.h"
#include "core/delta/actions.h"

namespace carbonlake::delta {

// Appends the line {"<name>":{...}}, with the members that write(json) gives it.
template <typename Write>
void WriteAction(std::string* out, std::string_view name, Write&& write) {
  JsonWriter json(out);
  json.BeginObject().Key(name).BeginObject();
  write(json);
  json.EndObject().EndObject();
  *out += '\n';
}

void WriteProtocol(JsonWriter& json, const Protocol& protocol);
void WriteMetadata(JsonWriter& json, const Metadata& metadata);
void WriteAdd(JsonWriter& json, const AddFile& file, int64_t modified_millis, bool data_change);
void WriteRemove(JsonWriter& json, const AddFile& file, int64_t deleted_millis, bool data_change);

// The statistics of a file of `num_rows` physical rows that gets a deletion vector: its bounds are
// kept, but no longer tight.
std::string LoosenStats(std::string_view stats, uint64_t num_rows);

}  // namespace carbonlake::delta
