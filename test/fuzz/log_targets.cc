// The targets for a Delta table: its commits, checkpoints and deletion vectors, and the SQL of its
// constraints.
#include "core/delta/checkpoint.h"
#include "core/delta/commit_info.h"
#include "core/delta/deletion_vector.h"
#include "core/delta/write_rules.h"
#include "core/parquet/file_reader.h"
#include "core/table/delta_snapshot.h"
#include "core/table/rules/rule_parser.h"
#include "fuzz/targets.h"

namespace carbonlake::fuzz {
namespace {

constexpr uint64_t kRowsInFile = 1 << 20;

void ReadBounds(const DeltaSnapshot& snapshot, const ColumnPath& path) {
  const Type& type = FieldAt(*snapshot.schema(), path).type;
  if (!type.nested()) Attempt([&] { snapshot.FileBounds(path); });
  for (int i = 0; type.id == TypeId::kStruct && i < std::ssize(type.children); ++i) {
    ColumnPath child = path;
    child.push_back(i);
    ReadBounds(snapshot, child);
  }
}

void DescribeFile(const DeltaSnapshot& snapshot, size_t file) {
  Attempt([&] { snapshot.FileKey(file); });
  Attempt([&] { snapshot.SortKeys(file); });
  Attempt([&] { snapshot.Deleted(file, kRowsInFile); });
  for (int field = 0; field < std::ssize(*snapshot.schema()); ++field) {
    Attempt([&] { snapshot.PartitionValue(file, field); });
  }
}

void UseState(const Location& table, delta::TableState state) {
  const DeltaSnapshot snapshot(table, std::move(state));
  Attempt([&] { snapshot.Describe(); });
  Attempt([&] { snapshot.Buckets(); });
  Attempt([&] { delta::CheckWritable(*snapshot.state().definition, true, table.key); });
  for (int field = 0; field < std::ssize(*snapshot.schema()); ++field)
    ReadBounds(snapshot, {field});
  for (size_t file = 0; file < snapshot.size(); ++file) DescribeFile(snapshot, file);
}

void AppendBigEndian(uint32_t word, std::string* out) {
  for (int shift = 24; shift >= 0; shift -= 8) *out += static_cast<char>(word >> shift);
}

}  // namespace

// A form feed ends each commit.
void Log(std::string_view bytes) {
  const Location table = {StoreOf(""), "/table"};
  delta::Replay replay(table.key, nullptr);
  int64_t version = -1;
  for (std::string_view rest = bytes; !rest.empty(); ++version) {
    const std::string_view commit = rest.substr(0, rest.find('\f'));
    rest.remove_prefix(std::min(commit.size() + 1, rest.size()));
    Attempt([&] { delta::ParseCommitInfo(commit, table.key); });
    replay.AddCommit(delta::ParseActions(commit, table.key));
  }
  UseState(table, std::move(replay).Finish(version));
}

void Checkpoint(std::string_view bytes) {
  const Location table = {StoreOf(bytes), "/table"};
  const ObjectInfo object{"/checkpoint", bytes.size()};
  const auto file = parquet::FileReader::Open(table.store, object, nullptr);
  for (int group = 0; group < file->num_row_groups(); ++group) {
    if (file->num_rows(group) > kMostRows) return;
  }
  Attempt([&] { delta::VisitRetainedActions(table.store, object, &delta::Json::ToText); });
  delta::Replay replay(table.key, nullptr);
  for (delta::Actions& piece : delta::ReadParquetCheckpoint(table.store, {object})) {
    replay.AddCheckpoint(std::move(piece));
  }
  UseState(table, std::move(replay).Finish(0));
}

// The bytes are a bitmap, which is framed here, and then also a whole file.
void Vectors(std::string_view bytes) {
  std::string framed = "\1";
  AppendBigEndian(bytes.size(), &framed);
  framed += bytes;
  AppendBigEndian(0, &framed);
  for (const std::string_view file : {std::string_view(framed), bytes}) {
    const delta::DeletionVector vector = {.path_or_inline = "00000000000000000000",
                                          .size_bytes = std::ssize(file) - 9};
    if (vector.size_bytes < 0) continue;
    Attempt([&] { delta::ReadDeletionVector({StoreOf(file), "/table"}, vector, kRowsInFile); });
  }
}

void Rules(std::string_view bytes) {
  static const Schema schema = {
      {"n", Type::Of(TypeId::kInt32)},     {"x", Type::Of(TypeId::kDouble)},
      {"s", Type::Of(TypeId::kString)},    {"d", Type::Of(TypeId::kDate)},
      {"t", Type::Of(TypeId::kTimestamp)}, {"m", Type::Decimal(12, 2)},
      {"b", Type::Of(TypeId::kBool)}};
  const Cell row[] = {{.int64 = INT32_MIN}, {.real = -0.5},    {.bytes = {2, "ab"}},
                      {.int64 = -1},        {.is_null = true}, {.int64 = 999'999'999'999},
                      {.int64 = 1}};
  Attempt([&] { rules::ParseCondition(bytes, schema).compute(row); });
  rules::ParseGeneration(bytes, schema, static_cast<int>(bytes.size() % schema.size()))
      .compute(row);
}

}  // namespace carbonlake::fuzz
