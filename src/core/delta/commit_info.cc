#include "core/delta/commit_info.h"

#include <algorithm>

#include "core/delta/log.h"

namespace carbonlake::delta {
namespace {

constexpr uint64_t kFirstReadBytes = uint64_t{16} << 10;

// The first line, if it is whole and a commitInfo action as nearly every writer spells it.
std::optional<std::string_view> LeadingInfo(std::string_view text) {
  const size_t end = text.find('\n');
  if (end == std::string_view::npos || !text.starts_with("{\"commitInfo\":")) return std::nullopt;
  return text.substr(0, end);
}

std::string ObjectText(const Json& json) {
  return json.kind == Json::Kind::kObject ? json.ToText() : "";
}

}  // namespace

CommitInfo ParseCommitInfo(std::string_view text, std::string_view key) {
  CommitInfo info;
  ForEachAction(LeadingInfo(text).value_or(text), key, [&](const Json& action, JsonParser&) {
    const Json& json = action["commitInfo"];
    if (json.null()) return;
    info = {.operation = std::string(json["operation"].text),
            .user_name = std::string(json["userName"].text),
            .parameters_json = ObjectText(json["operationParameters"]),
            .metrics_json = ObjectText(json["operationMetrics"])};
    if (!json["inCommitTimestamp"].null()) {
      info.in_commit_timestamp_millis = json.Int("inCommitTimestamp");
    }
  });
  return info;
}

CommitInfo ReadCommitInfo(ObjectStore& store, const ObjectInfo& commit) {
  std::string text(std::min(commit.size_bytes, kFirstReadBytes), '\0');
  store.Read(commit, 0, text, nullptr);
  if (text.size() < commit.size_bytes && !LeadingInfo(text)) text = ReadLogFile(store, commit);
  return ParseCommitInfo(text, commit.key);
}

}  // namespace carbonlake::delta
