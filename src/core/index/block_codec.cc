#include "core/index/block_codec.h"

#include <zdict.h>
#include <zstd.h>

#include <new>
#include <vector>

#include "core/base/per_thread.h"
#include "core/index/section_bytes.h"

namespace carbonlake {
namespace {

constexpr int kBlockZstdLevel = 1;

// A first lookup in a file reads the dictionary, so it is small.
constexpr size_t kDictionaryBytes = size_t{16} << 10;
constexpr size_t kMinSampleBytes = 8 * kDictionaryBytes;

template <typename T>
std::shared_ptr<T> Own(T* created, size_t (*destroy)(T*)) {
  if (created == nullptr) throw std::bad_alloc();
  return {created, destroy};
}

// Takes pieces of the samples as they are. Searching them for better ones costs far more time than
// compressing a blocklet does.
std::string MakeDictionary(std::span<const std::string> samples) {
  std::string content;
  std::string joined;
  std::vector<size_t> sizes;
  for (const std::string& sample : samples) {
    const size_t piece_bytes = std::min(sample.size(), kDictionaryBytes / samples.size());
    content.append(sample, 0, piece_bytes);
    joined.append(sample, piece_bytes);
    sizes.push_back(sample.size() - piece_bytes);
  }
  if (joined.size() < kMinSampleBytes) return {};
  std::string dictionary(kDictionaryBytes, '\0');
  const size_t size_bytes = ZDICT_finalizeDictionary(
      dictionary.data(), dictionary.size(), content.data(), content.size(), joined.data(),
      sizes.data(), sizes.size(), {.compressionLevel = kBlockZstdLevel});
  // It fails on samples that give nothing to learn.
  dictionary.resize(ZDICT_isError(size_bytes) != 0 ? 0 : size_bytes);
  return dictionary;
}

}  // namespace

BlockCompressor::BlockCompressor(parquet::Codec codec, std::span<const std::string> samples)
    : codec_(codec), dictionary_(codec == parquet::Codec::kZstd ? MakeDictionary(samples) : "") {
  if (dictionary_.empty()) return;
  prepared_ = Own(ZSTD_createCDict(dictionary_.data(), dictionary_.size(), kBlockZstdLevel),
                  ZSTD_freeCDict);
}

std::string_view BlockCompressor::Compress(std::string_view block, Buffer* scratch) const {
  if (prepared_ == nullptr) return parquet::Compress(codec_, block, scratch, kBlockZstdLevel);
  auto* context = ThreadContext<ZSTD_createCCtx, ZSTD_freeCCtx>();
  const size_t room_bytes = ZSTD_compressBound(block.size());
  char* out = scratch->Reserve<char>(room_bytes);
  const size_t size_bytes = ZSTD_compress_usingCDict(context, out, room_bytes, block.data(),
                                                     block.size(), prepared_.get());
  return {out, parquet::CheckCompressed(size_bytes)};
}

BlockDecompressor::BlockDecompressor(parquet::Codec codec, std::string_view dictionary)
    : codec_(codec) {
  if (dictionary.empty()) return;
  prepared_.reset(ZSTD_createDDict(dictionary.data(), dictionary.size()), ZSTD_freeDDict);
  section::Require(prepared_ != nullptr);
}

void BlockDecompressor::Decompress(std::string_view stored, std::span<char> out) const {
  if (prepared_ == nullptr) {
    parquet::Decompress(codec_, stored, out);
    return;
  }
  auto* context = ThreadContext<ZSTD_createDCtx, ZSTD_freeDCtx>();
  section::Require(ZSTD_decompress_usingDDict(context, out.data(), out.size(), stored.data(),
                                              stored.size(), prepared_.get()) == out.size());
}

size_t BlockDecompressor::memory_bytes() const {
  return sizeof(*this) + ZSTD_sizeof_DDict(prepared_.get());
}

}  // namespace carbonlake
