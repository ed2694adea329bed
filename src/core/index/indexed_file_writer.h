// Writes a data file: Parquet with a Carbon index.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/index/carbon_index.h"
#include "core/index/container.h"
#include "core/parquet/write/file_writer.h"

namespace carbonlake {

// After a failure the writer can only be dropped, which discards the file. Not thread-safe.
class IndexedFileWriter {
 public:
  // The rows of each blocklet must ascend on the scalar fields `sort_columns`.
  IndexedFileWriter(const std::shared_ptr<const parquet::WrittenSchema>& schema,
                    parquet::Codec codec, std::vector<int> sort_columns,
                    std::unique_ptr<ObjectWriter> out);

  // `in_order` says that no row sorts before a row of the last blocklet.
  void WriteBlocklet(std::span<const parquet::PageRows> pages, bool in_order);

  // Needs at least one blocklet. The file is durable afterwards.
  ObjectInfo Finish();

  // The sort columns and the file's keys, for its add action.
  std::vector<std::pair<std::string, std::string>> Tags() const;

  const parquet::FileWriter& parquet() const { return file_; }

 private:
  KeyRange KeysBetween(const parquet::PageRows& first, const parquet::PageRows& last) const;
  KeyRange FileKeys() const;
  void AppendKeyRange(const KeyRange& range, std::string* out) const;
  void AddKeySections();
  void AddChecksumSections();

  const std::vector<int> sort_columns_;
  const size_t num_leaves_;
  std::vector<std::string> sort_names_;
  std::vector<Type> sort_types_;
  parquet::FileWriter file_;
  bool in_order_ = true;
  std::vector<KeyRange> blocklet_keys_;
  Sections sections_;
};

}  // namespace carbonlake
