#include "core/table/tail/tail_reader.h"

#include <utility>

#include "core/base/error.h"

namespace carbonlake {

struct TailReader::Cached {
  std::string generation;
  std::shared_ptr<const TailColumns> columns;
  std::vector<std::shared_ptr<const TailBlock>> blocks;
};

TailReader::TailReader(TailColumns columns, std::string_view table, std::string generation,
                       int64_t settled)
    : cache_key_(Cat("tail:", table)),
      settled_(settled),
      columns_(std::make_shared<TailColumns>(std::move(columns))) {
  if (settled == 0) return;
  cached_ = cache::Find<Cached>(cache_key_);
  if (cached_ == nullptr) cached_ = cache::Insert(cache_key_, std::make_shared<Cached>(), 0);
  if (cached_->generation != generation || !cached_->columns || *cached_->columns != *columns_) {
    *cached_ = {std::move(generation), columns_};
    cache::Resize(cache_key_, cached_.get(), sizeof(Cached));
  }
  for (const std::shared_ptr<const TailBlock>& block : cached_->blocks) {
    if (block->last_position() >= settled) break;
    blocks_.push_back(block);
    memory_bytes_ += block->memory_bytes();
    first_wanted_ = block->last_position() + 1;
  }
}

void TailReader::Append(int64_t position, uint64_t id, std::string_view stored) {
  if (open_ == nullptr) open_ = std::make_shared<TailBlock>(columns_);
  open_->Append(position, id, stored);
  if (open_->full()) CloseBlock();
}

void TailReader::CloseBlock() {
  const std::shared_ptr<TailBlock> block = std::exchange(open_, nullptr);
  memory_bytes_ += block->memory_bytes();
  if (memory_bytes_ > MemoryLimit() / 4) {
    if (spill_file_ == nullptr) spill_file_ = std::make_shared<SpillFile>();
    block->Spill(spill_file_);
  } else if (cached_ != nullptr && cached_->blocks.size() == blocks_.size() && block->full() &&
             block->last_position() < settled_) {
    block->Seal(/*cached=*/true);
    cached_->blocks.push_back(block);
    cache::Resize(cache_key_, cached_.get(), memory_bytes_);
  } else {
    block->Seal(/*cached=*/false);
  }
  blocks_.push_back(block);
}

void TailReader::AddTo(Source* source) {
  if (open_ != nullptr) CloseBlock();
  source->memory.insert(source->memory.end(), blocks_.begin(), blocks_.end());
}

}  // namespace carbonlake
