// The keys of a value index: one value as bytes that compare as the value does, with NULL last.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "core/index/section_bytes.h"
#include "core/index/value_index.h"

namespace carbonlake {

// A longer key is cut to this, a mark and 256 bytes.
inline constexpr size_t kMaxValueKeyBytes = 257;

inline constexpr std::string_view kValueKeyMark = "\1";
inline constexpr std::string_view kNullKey = "\2";

// Not cut. An integer fits `kind`.
std::string ValueKey(const Value& value, Kind kind);

// The keys from `begin` up to, and without, `end`.
struct KeyInterval {
  std::string begin;
  std::string end;
};

// Ascending and apart.
std::vector<KeyInterval> ToKeyIntervals(const ValueSet& values, Kind kind);

size_t CommonPrefixBytes(std::string_view a, std::string_view b);

// Keys in ascending order are stored as changes to the one before. This holds the last of them.
class KeyChain {
 public:
  // The first byte of a stored key has room for these.
  static constexpr uint8_t kCutFlag = 0x40;
  static constexpr uint8_t kManyFlag = 0x80;

  std::string_view key() const { return {bytes_.data(), size_bytes_}; }

  // `key` has at most kMaxValueKeyBytes.
  void Append(std::string_view key, uint8_t flags, std::string* out);

  // Moves to the next key, and returns its flags. Throws kCorrupt.
  uint8_t Take(section::ByteReader& in) {
    const auto head = in.Read<uint8_t>();
    const uint64_t dropped = TakeLength(head & kLongLength, in);
    const std::string_view added = in.Take(TakeLength((head >> kLengthBits) & kLongLength, in));
    section::Require(dropped <= size_bytes_ &&
                     size_bytes_ - dropped + added.size() <= kMaxValueKeyBytes);
    Replace(size_bytes_ - dropped, added);
    return head & (kCutFlag | kManyFlag);
  }

 private:
  static constexpr int kLengthBits = 3;
  static constexpr uint8_t kLongLength = 7;  // The length follows as a varint.

  static uint64_t TakeLength(uint8_t bits, section::ByteReader& in) {
    return bits == kLongLength ? in.ReadVarint() : bits;
  }

  void Replace(size_t kept_bytes, std::string_view added) {
    size_bytes_ = kept_bytes + added.size();
    added.copy(bytes_.data() + kept_bytes, added.size());
  }

  std::array<char, kMaxValueKeyBytes> bytes_{};
  size_t size_bytes_ = 0;
};

}  // namespace carbonlake
