// Writes a data file: Parquet with a Carbon index.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/index/carbon_index.h"
#include "core/index/column_group_writer.h"
#include "core/index/container.h"
#include "core/index/value_index_builder.h"
#include "core/parquet/write/file_writer.h"

namespace carbonlake {

// Positions of scalar fields in a file's schema.
struct IndexedFields {
  std::vector<int> sort_columns;  // The rows of each blocklet must ascend on these.
  std::vector<int> index_columns;
  std::vector<std::vector<int>> column_groups;
};

// After a failure the writer can only be dropped, which discards the file. Not thread-safe.
class IndexedFileWriter {
 public:
  IndexedFileWriter(const std::shared_ptr<const parquet::WrittenSchema>& schema,
                    parquet::Codec codec, const IndexedFields& fields,
                    std::unique_ptr<ObjectWriter> out);

  // `in_order` says that no row sorts before a row of the last blocklet.
  void WriteBlocklet(std::span<const parquet::PageRows> pages, bool in_order);

  // Needs at least one blocklet. The file is durable afterwards.
  ObjectInfo Finish();

  // The sort columns and the file's keys, for its add action.
  std::vector<std::pair<std::string, std::string>> Tags() const;

  const parquet::FileWriter& parquet() const { return file_; }

  // The file's size if it were finished now, roughly, less its column groups. Counting those would
  // only make more files for each lookup to search.
  uint64_t size_bytes() const {
    return file_.size_bytes() - group_bytes_ + index_memory_bytes() / 3;
  }

  // What the value indexes hold until the file is finished, and need then.
  size_t index_memory_bytes() const;

 private:
  KeyRange KeysBetween(const parquet::PageRows& first, const parquet::PageRows& last) const;
  KeyRange FileKeys() const;
  void AppendKeyRange(const KeyRange& range, std::string* out) const;
  void AddPageKeys(std::span<const parquet::PageRows> pages, bool in_order);
  void AddKeySections();
  void AddValueIndexSections();
  void AddGroupSections();
  void AddChecksumSections();

  const std::vector<int> sort_columns_;
  const size_t num_leaves_;
  std::vector<std::string> sort_names_;
  std::vector<Type> sort_types_;
  parquet::FileWriter file_;
  uint64_t group_bytes_ = 0;
  bool in_order_ = true;
  std::vector<KeyRange> blocklet_keys_;
  ContainerWriter container_{&file_};
  std::vector<ValueIndexBuilder> value_indexes_;
  std::vector<ColumnGroupWriter> column_groups_;
};

}  // namespace carbonlake
