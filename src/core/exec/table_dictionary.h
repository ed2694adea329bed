// The union of a string column's dictionaries across a table's files. It is built as queries meet
// them and is kept in the cache, so writers never have to agree on it.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/exec/interner.h"
#include "core/exec/scan_spec.h"

namespace carbonlake::exec {

// Thread-safe. A value keeps its code for as long as the object lasts.
class TableDictionary {
 public:
  // Null unless `expr` is a string column of the scan. Tables with the same columns share one.
  static std::shared_ptr<TableDictionary> Of(const ScanSpec& scan, const Expr& expr);

  explicit TableDictionary(std::string key);

  // The code here of each of a blocklet's entries. Null if that is not worth keeping.
  std::shared_ptr<const std::vector<uint32_t>> CodesOf(const Dictionary& dictionary);

 private:
  const std::string key_;  // In the cache.
  const uint64_t id_;
  std::mutex mutex_;
  const std::unique_ptr<Interner> values_ = Interner::Create(Kind::kBytes);
};

}  // namespace carbonlake::exec
