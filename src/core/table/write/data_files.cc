#include "core/table/write/data_files.h"

#include <array>
#include <cstdio>
#include <random>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/delta/stats.h"
#include "core/store/data_directory.h"
#include "core/table/write/partition_stream.h"

namespace carbonlake {
namespace {

// Random, because a restored or promoted server may hand out a transaction id again.
std::string NewFileName(const WriteOptions& options, size_t number) {
  std::random_device random;
  std::array<char, 64> suffix{};
  std::snprintf(suffix.data(), suffix.size(), "-%05zu-%08x%08x.parquet", number, random(),
                random());
  return options.file_prefix + (suffix.data() + (options.file_prefix.ends_with('-') ? 1 : 0));
}

std::string StatsJson(const parquet::WrittenSchema& schema, const parquet::FileWriter& file) {
  std::vector<delta::ColumnStats> columns;
  for (size_t i = 0; i < schema.leaves.size(); ++i) {
    const parquet::WrittenLeaf& leaf = schema.leaves[i];
    if (leaf.max_repetition > 0) continue;
    const parquet::Summary& summary = file.summary(i);
    columns.push_back({.path = leaf.path,
                       .min = summary.LowerBound(leaf.type),
                       .max = summary.UpperBound(leaf.type),
                       .null_count = summary.null_count(),
                       .has_non_finite = summary.has_non_finite()});
  }
  return delta::FormatStats(schema.fields, file.num_rows(), columns);
}

}  // namespace

DataFile::~DataFile() {
  if (keep || object.key.empty()) return;
  try {
    store->Delete(object.key);
  } catch (const std::exception&) {
    // No commit names the file, so it costs only space.
  }
}

void DataFileWriter::Write(RecordStream* input) {
  if (!plan_.partitioning.cuts_files()) return WritePartition(input);
  for (PartitionStream rows(plan_, input); rows.NextPartition();) {
    partition_ = plan_.partitioning.Describe(rows.key());
    WritePartition(&rows);
    if (open_file_) FinishFile();
  }
}

void DataFileWriter::WritePartition(RecordStream* input) {
  BlockletBuilder first(plan_);
  BlockletBuilder second(plan_);
  BlockletBuilder* full = &first;
  BlockletBuilder* filling = &second;
  bool more = full->Fill(input);
  for (bool in_order = false; more; in_order = true) {
    // Merging cannot be shared among threads, so it overlaps with encoding the blocklet before.
    // A small blocklet is not worth waking a thread for.
    ParallelFor(2, full->pages().size() > 1 ? 2 : 1, [&](size_t task, int) {
      if (task == 0) {
        more = filling->Fill(input);
      } else {
        WriteBlocklet(*full, in_order);
      }
    });
    std::swap(full, filling);
  }
}

void DataFileWriter::WriteBlocklet(const BlockletBuilder& blocklet, bool in_order) {
  const WriteOptions& options = plan_.options;
  if (!open_file_) {
    name_ = partition_.folder + NewFileName(options, files_.size());
    // Readers take a file's partition from the log, so it can do without its folder.
    if (!data_directory::FitsInBackup(JoinKey(options.location, name_))) {
      name_.erase(0, partition_.folder.size());
    }
    open_file_ = std::make_unique<IndexedFileWriter>(
        plan_.schema, options.codec,
        IndexedFields{options.sort_columns, options.index_columns, options.column_groups},
        options.store->Create(JoinKey(options.location, name_)));
  }
  const uint64_t before_bytes = open_file_->size_bytes();
  open_file_->WriteBlocklet(blocklet.pages(), in_order);
  const size_t metadata_bytes = open_file_->parquet().memory_bytes();
  const size_t index_bytes = open_file_->index_memory_bytes();
  reservation_.Resize(metadata_bytes + index_bytes);
  if (arrival_log_ != nullptr) {
    const std::span<const uint64_t> arrivals = blocklet.arrivals();
    arrival_log_->Append({reinterpret_cast<const char*>(arrivals.data()), arrivals.size_bytes()});
  }

  // Stops at the blocklet that comes nearest the size, or when tiny ones have swollen the footer,
  // or when the indexes have had their share of memory.
  const uint64_t after_bytes = open_file_->size_bytes();
  if (after_bytes + (after_bytes - before_bytes) / 2 >= options.file_size_bytes ||
      metadata_bytes >= FileMetadataBytes() || index_bytes >= ValueIndexBytes()) {
    FinishFile();
  }
}

void DataFileWriter::FinishFile() {
  DataFile& file = *files_.emplace_back(std::make_shared<DataFile>());
  file.store = plan_.options.store;
  file.name = name_;
  file.num_rows = open_file_->parquet().num_rows();
  file.stats_json = StatsJson(*plan_.schema, open_file_->parquet());
  file.tags = open_file_->Tags();
  file.tags.insert(file.tags.end(), partition_.tags.begin(), partition_.tags.end());
  file.partition = partition_;
  file.object = open_file_->Finish();
  open_file_.reset();
  reservation_.Resize(0);
}

std::vector<std::shared_ptr<DataFile>> DataFileWriter::Finish() {
  if (open_file_) FinishFile();
  return std::move(files_);
}

}  // namespace carbonlake
