#include "core/index/value_tree.h"

#include <utility>

namespace carbonlake {
namespace {

using section::AppendVarint;

uint8_t CutFlag(bool cut) { return cut ? KeyChain::kCutFlag : 0; }

}  // namespace

std::string& ValueTreeWriter::StartEntry(std::string_view key, uint8_t flags) {
  if (open_.bytes.size() >= (level_ == 0 ? kLeafBytes : kInnerNodeBytes)) Close();
  if (open_.bytes.empty()) {
    open_.bytes.push_back(static_cast<char>(level_));
    open_.first_key = key;
  }
  entry_offset_bytes_ = open_.bytes.size();
  open_.keys.Append(key, flags, &open_.bytes);
  return open_.bytes;
}

void ValueTreeWriter::EndLeafEntry(uint64_t num_rows, uint64_t posting_bytes) {
  const uint64_t entry_bytes = open_.bytes.size() - entry_offset_bytes_;
  open_.totals = open_.totals + KeyTotals{1, num_rows, entry_bytes + posting_bytes};
  ++num_keys_;
}

void ValueTreeWriter::AddMany(std::string_view key, bool cut, uint64_t num_rows,
                              uint64_t posting_bytes) {
  std::string& leaf = StartEntry(key, CutFlag(cut) | KeyChain::kManyFlag);
  AppendVarint(num_rows, &leaf);
  AppendVarint(rows_.size(), &leaf);
  leaf += rows_;
  EndLeafEntry(num_rows, posting_bytes);
}

void ValueTreeWriter::AddPositions(std::string_view key, bool cut,
                                   std::span<const uint64_t> positions) {
  if (positions.size() == 1) {
    StartEntry(key, CutFlag(cut))
        .append(reinterpret_cast<const char*>(positions.data()), position_bytes_);
    EndLeafEntry(1, 0);
    return;
  }
  rows_.clear();
  uint64_t next = 0;
  for (const uint64_t position : positions) {
    AppendVarint(position - next, &rows_);
    next = position + 1;
  }
  AddMany(key, cut, positions.size(), 0);
}

void ValueTreeWriter::AddPostings(std::string_view key, bool cut,
                                  std::span<const Posting> postings) {
  const uint64_t offset_bytes = contents_.size();
  rows_.clear();
  AppendVarint(offset_bytes, &rows_);
  uint64_t num_rows = 0;
  for (const Posting& posting : postings) {
    AppendVarint(posting.row_group, &rows_);
    AppendVarint(posting.num_rows, &rows_);
    AppendVarint(posting.bytes.size(), &rows_);
    contents_ += posting.bytes;
    num_rows += posting.num_rows;
  }
  AddMany(key, cut, num_rows, contents_.size() - offset_bytes);
}

void ValueTreeWriter::Close() {
  OpenNode node = std::exchange(open_, {});
  written_.push_back(
      {std::move(node.first_key), {contents_.size(), node.bytes.size()}, node.totals});
  contents_ += node.bytes;
}

std::string ValueTreeWriter::Finish(SectionRange* root) {
  for (Close(); written_.size() > 1; Close()) {
    ++level_;
    for (const auto& [first_key, range, totals] : std::exchange(written_, {})) {
      std::string& parent = StartEntry(first_key, 0);
      for (const uint64_t number : {range.offset_bytes, range.size_bytes, totals.num_keys,
                                    totals.num_rows, totals.size_bytes}) {
        AppendVarint(number, &parent);
      }
      open_.totals = open_.totals + totals;
    }
  }
  *root = written_[0].range;
  return std::move(contents_);
}

}  // namespace carbonlake
