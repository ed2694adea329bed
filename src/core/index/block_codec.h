// Compresses the small blocks of a column group. With zstd they share a dictionary, without which
// each would spend much of its size on statistics.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/parquet/codec.h"

struct ZSTD_CDict_s;
struct ZSTD_DDict_s;

namespace carbonlake {

// Thread-safe.
class BlockCompressor {
 public:
  // Learns from some blocks, if they are enough.
  BlockCompressor(parquet::Codec codec, std::span<const std::string> samples);

  // Empty if there is none.
  const std::string& dictionary() const { return dictionary_; }

  // The result points into `scratch` or `block`.
  std::string_view Compress(std::string_view block, Buffer* scratch) const;

 private:
  parquet::Codec codec_;
  std::string dictionary_;
  std::shared_ptr<ZSTD_CDict_s> prepared_;
};

// Thread-safe. Throws kCorrupt for damage.
class BlockDecompressor {
 public:
  BlockDecompressor(parquet::Codec codec, std::string_view dictionary);

  // Fills all of `out`.
  void Decompress(std::string_view stored, std::span<char> out) const;

  size_t memory_bytes() const;

 private:
  parquet::Codec codec_;
  std::shared_ptr<ZSTD_DDict_s> prepared_;
};

}  // namespace carbonlake
