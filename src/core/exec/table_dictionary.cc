#include "core/exec/table_dictionary.h"

#include <atomic>
#include <functional>

#include "core/base/error.h"
#include "core/base/memory.h"

namespace carbonlake::exec {
namespace {

// Fewer entries are hashed sooner than their codes are found.
constexpr uint32_t kMinEntries = 256;

// With more values than this, few of them recur from one blocklet to the next.
constexpr uint32_t kMaxValues = 1 << 18;

std::atomic<uint64_t> next_id{0};

}  // namespace

std::shared_ptr<TableDictionary> TableDictionary::Of(const ScanSpec& scan, const Expr& expr) {
  if (expr.op != Op::kColumn || expr.type.kind() != Kind::kBytes ||
      expr.column >= std::ssize(scan.columns)) {
    return nullptr;
  }
  size_t table = 0;
  for (const Field& field : *scan.source.schema) {
    table = table * 31 + std::hash<std::string>()(field.physical_name);
  }
  const std::string key = Cat("table-dictionary:", table, ':', scan.columns[expr.column].field);
  if (auto found = cache::Find<TableDictionary>(key)) return found;
  return cache::Insert(key, std::make_shared<TableDictionary>(key), sizeof(TableDictionary));
}

TableDictionary::TableDictionary(std::string key) : key_(std::move(key)), id_(next_id++) {}

std::shared_ptr<const std::vector<uint32_t>> TableDictionary::CodesOf(
    const Dictionary& dictionary) {
  const Vector& entries = dictionary.entries;
  if (entries.size < kMinEntries) return nullptr;
  const std::string key = Cat("table-codes:", id_, ':', dictionary.id);
  if (auto found = cache::Find<const std::vector<uint32_t>>(key)) return found;

  // A thread that would have to wait does without, and a later query fills the gap.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || values_->size() + entries.size > kMaxValues ||
      values_->memory_bytes() > MemoryLimit() / 16) {
    return nullptr;
  }
  auto codes = std::make_shared<std::vector<uint32_t>>(entries.size);
  values_->Intern(entries, codes->data());
  cache::Resize(key_, this, values_->memory_bytes());
  return cache::Insert<const std::vector<uint32_t>>(key, codes, entries.size * sizeof(uint32_t));
}

}  // namespace carbonlake::exec
