#include "core/delta/checkpoint_hint.h"

#include <string>

#include "core/base/error.h"
#include "core/base/json_writer.h"
#include "core/delta/json.h"
#include "core/delta/log.h"
#include "core/delta/paths.h"

namespace carbonlake::delta {
namespace {

// Spark's holds a schema, and may hold a checkpoint's actions.
constexpr uint64_t kMaxHintBytes = uint64_t{16} << 20;

std::string HintKey(const Location& table) {
  return JoinKey(LogFolder(table.key), kCheckpointHintName);
}

}  // namespace

CheckpointHint ReadCheckpointHint(const Location& table) {
  try {
    const std::optional<ObjectInfo> object = table.store->Stat(HintKey(table));
    if (!object || object->size_bytes > kMaxHintBytes) return {};
    JsonParser parser;
    const Json& json = parser.Parse(ReadLogFile(*table.store, *object));
    return {json.Int("version"), json.IntOr("size", 0)};
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    return {};
  }
}

// Readers must cope with a hint that is absent or old, so it need not be replaced in one step.
void WriteCheckpointHint(const Location& table, const CheckpointHint& hint, int64_t num_files,
                         uint64_t size_bytes) {
  if (ReadCheckpointHint(table).version > hint.version) return;
  std::string text;
  JsonWriter json(&text);
  json.BeginObject().Key("version").Int(hint.version).Key("size").Int(hint.num_actions);
  json.Key("sizeInBytes").Int(static_cast<int64_t>(size_bytes));
  json.Key("numOfAddFiles").Int(num_files).EndObject();
  table.store->Delete(HintKey(table));
  table.store->PutIfAbsent(HintKey(table), text);
}

}  // namespace carbonlake::delta
