#include "core/table/maintain/partition_filter.h"

#include <algorithm>
#include <span>

#include "core/base/error.h"
#include "core/delta/json.h"
#include "core/delta/value_text.h"

namespace carbonlake {
namespace {

[[noreturn]] void RefusePartitions(std::string message) {
  throw Error(ErrorCode::kInvalidArgument, std::move(message), "",
              R"(Name partitions as in '{"country": "DE"}', or with an array of such objects.)");
}

std::pair<int, Value> ParsePartitionChoice(const delta::Json& member,
                                           const delta::TableDefinition& table) {
  const auto found = std::ranges::find(table.partition_fields, member.key, [&](int field) {
    return std::string_view(table.schema[field].name);
  });
  if (found == table.partition_fields.end()) {
    RefusePartitions(Cat('"', member.key, "\" is not a partition column"));
  }
  if (member.null()) return {*found, Value()};
  const Type& type = table.schema[*found].type;
  std::optional<Value> value;
  if (member.kind < delta::Json::Kind::kArray) {
    value = delta::ParseValue(member.text, type, delta::Rounding::kExact);
  }
  if (!value) {
    RefusePartitions(Cat("value ", member.ToText(), " of partition column \"", member.key,
                         "\" is not a valid ", type.ToString()));
  }
  return {*found, std::move(*value)};
}

}  // namespace

PartitionFilter::PartitionFilter(std::string_view json, const delta::TableDefinition& table) {
  delta::JsonParser parser;
  const std::string wrapped = Cat("{\"partitions\":", json, '}');
  const delta::Json& given = parser.Parse(wrapped)["partitions"];
  const std::span<const delta::Json> objects =
      given.kind == delta::Json::Kind::kArray ? std::span(given.children) : std::span(&given, 1);
  for (const delta::Json& object : objects) {
    if (object.kind != delta::Json::Kind::kObject) {
      RefusePartitions("a partition must be given as a JSON object");
    }
    auto& choice = choices_.emplace_back();
    for (const delta::Json& member : object.children) {
      choice.push_back(ParsePartitionChoice(member, table));
    }
  }
}

bool PartitionFilter::Matches(const DeltaSnapshot& snapshot, size_t file) const {
  return std::ranges::any_of(choices_, [&](const auto& choice) {
    return std::ranges::all_of(choice, [&](const std::pair<int, Value>& wanted) {
      return snapshot.PartitionValue(file, wanted.first) == wanted.second;
    });
  });
}

}  // namespace carbonlake
