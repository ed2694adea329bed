// Splits a sorted stream of records where the partition key changes.
#pragma once

#include <string>
#include <string_view>

#include "core/table/write/record_stream.h"

namespace carbonlake {

// Yields the records of one partition, and ends until NextPartition() is called.
class PartitionStream final : public RecordStream {
 public:
  // Both must outlive the stream.
  PartitionStream(const WritePlan& plan, RecordStream* input) : plan_(plan), input_(input) {}

  // Moves on, once the partition before is used up. False at the end of the input.
  bool NextPartition() {
    if (!started_) Advance();
    started_ = true;
    key_ = record_key_.key();
    holds_first_ = record_ != nullptr;
    ended_ = !holds_first_;
    return holds_first_;
  }

  std::string_view key() const { return key_; }

  const char* Next() override {
    if (ended_) return nullptr;
    if (!holds_first_) {
      Advance();
      ended_ = record_ == nullptr || record_key_.key() != key_;
    }
    holds_first_ = false;
    return ended_ ? nullptr : record_;
  }

 private:
  void Advance() {
    record_ = input_->Next();
    if (record_ != nullptr) plan_.MakePartitionKey(record_, &record_key_);
  }

  const WritePlan& plan_;
  RecordStream* const input_;
  const char* record_ = nullptr;  // The last that was taken from the input.
  KeyBuilder record_key_;
  std::string key_;
  bool started_ = false;
  bool holds_first_ = false;  // `record_` starts the partition, and was not yet yielded.
  bool ended_ = true;
};

}  // namespace carbonlake
