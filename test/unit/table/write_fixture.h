// What tests of the write path share.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/base/threads.h"
#include "core/table/write/pending_rows.h"
#include "unit/store/test_folder.h"

namespace carbonlake {

class WriteTest : public testing::Test {
 protected:
  using Row = std::vector<Value>;
  using Files = std::vector<std::shared_ptr<const DataFile>>;

  WriteTest() {
    options_ = {LocalStore(), folder_.Key("table"), "part"};
    SetSpillSpace(folder_.Key("temp/spill"), [] { return int64_t{-1}; });
    SetMaxThreads(2);
    TakeWarnings();
  }

  ~WriteTest() override {
    SetCancelCheck(nullptr);
    SetSpillSpace("", nullptr);
    SetMemoryLimit(memory_limit_);
    SetMaxThreads(max_threads_);
  }

  static Field Column(const std::string& name, Type type, bool nullable = true) {
    return {name, std::move(type), nullable, "p_" + name};
  }
  static Field Column(const std::string& name, TypeId id, bool nullable = true) {
    return Column(name, Type::Of(id), nullable);
  }

  void Append(PendingRows* pending, const Row& row) const {
    std::vector<Cell> values(row.size());
    for (size_t i = 0; i < row.size(); ++i) {
      const Kind kind = schema_[i].type.kind();
      values[i].is_null = IsNull(row[i]);
      if (const auto* text = std::get_if<std::string>(&row[i])) {
        values[i].bytes = {text->size(), text->data()};
      } else if (const auto* real = std::get_if<double>(&row[i])) {
        values[i].real = *real;
      } else if (!IsNull(row[i]) && kind == Kind::kInt128) {
        values[i].int128 = std::get<Int128>(row[i]);
      } else if (!IsNull(row[i])) {
        values[i].int64 = static_cast<int64_t>(std::get<Int128>(row[i]));
      }
    }
    pending->Append(values.data());
  }

  Files Write(const std::vector<Row>& rows) const {
    PendingRows pending(schema_, options_);
    for (const Row& row : rows) Append(&pending, row);
    return pending.Finish();
  }

  static std::shared_ptr<parquet::FileReader> Open(const std::string& path) {
    parquet::ReadCounters counters;
    cache::Clear();
    return parquet::FileReader::Open(LocalStore(), LocalStore()->Stat(path).value_or(ObjectInfo()),
                                     &counters);
  }

  // Adds a value to each of `rows`.
  static void ReadColumn(ColumnReader* reader, std::span<Row> rows) {
    Vector batch;
    for (uint32_t first = 0; first < rows.size(); first += kBatchRows) {
      reader->Read({first, std::min<uint32_t>(kBatchRows, rows.size() - first)}, &batch);
      for (uint32_t i = 0; i < batch.size; ++i) rows[first + i].push_back(batch.Get(i));
    }
  }

  std::vector<Row> Read(const parquet::FileReader& file) const {
    std::vector<Row> rows;
    parquet::ReadCounters counters;
    for (int group = 0; group < file.num_row_groups(); ++group) {
      rows.resize(rows.size() + file.num_rows(group));
      for (int field = 0; field < static_cast<int>(schema_.size()); ++field) {
        const auto column =
            file.Bind(schema_, {field}, schema_[field].type, parquet::Matching::kByName);
        ReadColumn(column->Open(group, false, &counters).get(),
                   std::span(rows).last(file.num_rows(group)));
      }
    }
    return rows;
  }

  std::vector<Row> Read(const Files& files) const {
    std::vector<Row> rows;
    for (const auto& file : files) {
      for (Row& row : Read(*Open(file->object.key))) rows.push_back(std::move(row));
    }
    return rows;
  }

  // Tells -0 from 0, and takes NaN as equal to itself.
  static testing::AssertionResult Same(const std::vector<Row>& a, const std::vector<Row>& b) {
    if (a.size() != b.size()) {
      return testing::AssertionFailure() << a.size() << " rows against " << b.size();
    }
    const auto same = [](const Value& x, const Value& y) {
      if (x.index() != y.index() || !std::holds_alternative<double>(x)) return x == y;
      return std::bit_cast<uint64_t>(std::get<double>(x)) ==
             std::bit_cast<uint64_t>(std::get<double>(y));
    };
    for (size_t i = 0; i < a.size(); ++i) {
      const auto [x, y] = std::mismatch(a[i].begin(), a[i].end(), b[i].begin(), b[i].end(), same);
      if (x != a[i].end() || y != b[i].end()) {
        return testing::AssertionFailure() << "row " << i << ", column " << x - a[i].begin();
      }
    }
    return testing::AssertionSuccess();
  }

  // As the options' sort columns ask, by other means than sort keys.
  std::vector<Row> Sorted(std::vector<Row> rows) const {
    std::stable_sort(rows.begin(), rows.end(), [&](const Row& a, const Row& b) {
      for (const int i : options_.sort_columns) {
        const int order = IsNull(a[i]) || IsNull(b[i]) ? int{IsNull(a[i])} - int{IsNull(b[i])}
                                                       : Compare(a[i], b[i]);
        if (order != 0) return order < 0;
      }
      return false;
    });
    return rows;
  }

  size_t CountFiles(std::string_view subfolder) const {
    std::error_code missing;
    return std::distance(std::filesystem::directory_iterator(folder_.Key(subfolder), missing), {});
  }

  TestFolder folder_;
  Schema schema_;
  WriteOptions options_;

 private:
  const size_t memory_limit_ = MemoryLimit();
  const int max_threads_ = MaxThreads();
};

}  // namespace carbonlake
