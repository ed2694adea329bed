#include "core/parquet/codec.h"

#include <brotli/decode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <snappy.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <memory>
#include <new>

#include "core/base/per_thread.h"
#include "core/parquet/byte_reader.h"

namespace carbonlake::parquet {
namespace {

// zstd decodes a block at a time, and by itself makes blocks of 128 kB.
constexpr size_t kZstdBlockBytes = size_t{16} << 10;

// To stop early, zstd keeps a buffer that may be as large as the whole output.
constexpr uint64_t kMaxStreamedBytes = uint64_t{4} << 20;

bool DecompressSnappy(std::string_view input, std::span<char> out) {
  size_t size_bytes = 0;
  return snappy::GetUncompressedLength(input.data(), input.size(), &size_bytes) &&
         size_bytes == out.size() && snappy::RawUncompress(input.data(), input.size(), out.data());
}

bool DecompressZstd(std::string_view input, std::span<char> out) {
  return ZSTD_decompressDCtx(ThreadContext<ZSTD_createDCtx, ZSTD_freeDCtx>(), out.data(),
                             out.size(), input.data(), input.size()) == out.size();
}

// A page may hold several gzip members, or a zlib stream.
bool DecompressGzip(std::string_view input, std::span<char> out) {
  auto* context = ThreadContext<libdeflate_alloc_decompressor, libdeflate_free_decompressor>();
  const auto inflate =
      input.starts_with('\x1f') ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
  while (!out.empty()) {
    size_t read_bytes = 0;
    size_t written_bytes = 0;
    if (inflate(context, input.data(), input.size(), out.data(), out.size(), &read_bytes,
                &written_bytes) != LIBDEFLATE_SUCCESS) {
      return false;
    }
    input.remove_prefix(read_bytes);
    out = out.subspan(written_bytes);
  }
  return true;
}

bool DecompressBrotli(std::string_view input, std::span<char> out) {
  size_t size_bytes = out.size();
  return BrotliDecoderDecompress(input.size(), reinterpret_cast<const uint8_t*>(input.data()),
                                 &size_bytes, reinterpret_cast<uint8_t*>(out.data())) ==
             BROTLI_DECODER_RESULT_SUCCESS &&
         size_bytes == out.size();
}

// Returns the bytes written, or a negative number.
int DecompressLz4Block(std::string_view input, std::span<char> out) {
  return LZ4_decompress_safe(input.data(), out.data(), static_cast<int>(input.size()),
                             static_cast<int>(out.size()));
}

bool DecompressLz4Raw(std::string_view input, std::span<char> out) {
  return DecompressLz4Block(input, out) == static_cast<int>(out.size());
}

// Hadoop's framing: the size of a group's output, then blocks that each follow their own size,
// all big-endian.
bool DecompressLz4Hadoop(std::string_view input, std::span<char> out) {
  const auto take_size = [&input]() -> size_t {
    if (input.size() < sizeof(uint32_t)) return SIZE_MAX;
    const uint32_t size_bytes = __builtin_bswap32(LoadUnaligned<uint32_t>(input.data()));
    input.remove_prefix(sizeof(uint32_t));
    return size_bytes;
  };
  while (!out.empty()) {
    size_t group_bytes = take_size();
    if (group_bytes > out.size()) return false;
    while (group_bytes > 0) {
      const size_t block_bytes = take_size();
      if (block_bytes > input.size()) return false;
      const int written = DecompressLz4Block(input.substr(0, block_bytes), out.first(group_bytes));
      if (written <= 0) return false;
      input.remove_prefix(block_bytes);
      out = out.subspan(written);
      group_bytes -= written;
    }
  }
  return true;
}

bool TryDecompress(Codec codec, std::string_view input, std::span<char> out) {
  switch (codec) {
    case Codec::kUncompressed:
      return input.size() == out.size() && input.copy(out.data(), out.size()) == out.size();
    case Codec::kSnappy:
      return DecompressSnappy(input, out);
    case Codec::kGzip:
      return DecompressGzip(input, out);
    case Codec::kBrotli:
      return DecompressBrotli(input, out);
    case Codec::kLz4:  // Writers disagreed on whether this is framed.
      return DecompressLz4Hadoop(input, out) || DecompressLz4Raw(input, out);
    case Codec::kZstd:
      return DecompressZstd(input, out);
    case Codec::kLz4Raw:
      return DecompressLz4Raw(input, out);
    case Codec::kLzo:
      throw Error(ErrorCode::kUnsupported, "LZO compression is not supported");
  }
  throw Error(ErrorCode::kUnsupported,
              Cat("compression codec ", static_cast<int>(codec), " is not supported"));
}

}  // namespace

size_t CheckCompressed(size_t result) {
  if (ZSTD_isError(result) == 0) return result;
  if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  throw Error(ErrorCode::kInternal, Cat("could not compress data: ", ZSTD_getErrorName(result)));
}

std::string_view Compress(Codec codec, std::string_view input, Buffer* scratch, int level) {
  if (codec == Codec::kUncompressed) return input;
  if (codec == Codec::kSnappy) {
    char* out = scratch->Reserve<char>(snappy::MaxCompressedLength(input.size()));
    size_t size_bytes = 0;
    snappy::RawCompress(input.data(), input.size(), out, &size_bytes);
    return {out, size_bytes};
  }
  if (codec != Codec::kZstd) {
    throw Error(ErrorCode::kUnsupported, "only Snappy and zstd pages can be written");
  }
  const size_t room_bytes = ZSTD_compressBound(input.size());
  char* out = scratch->Reserve<char>(room_bytes);
  return {out,
          CheckCompressed(ZSTD_compressCCtx(ThreadContext<ZSTD_createCCtx, ZSTD_freeCCtx>(), out,
                                            room_bytes, input.data(), input.size(), level))};
}

std::string_view CompressInBlocks(Codec codec, std::string_view input, Buffer* scratch, int level) {
  if (codec != Codec::kZstd || input.size() <= kZstdBlockBytes) {
    return Compress(codec, input, scratch, level);
  }
  auto* context = ThreadContext<ZSTD_createCCtx, ZSTD_freeCCtx>();
  CheckCompressed(ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters));
  CheckCompressed(ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level));
  CheckCompressed(ZSTD_CCtx_setPledgedSrcSize(context, input.size()));
  const size_t room_bytes =
      (input.size() / kZstdBlockBytes + 1) * ZSTD_compressBound(kZstdBlockBytes);
  ZSTD_outBuffer out{scratch->Reserve<char>(room_bytes), room_bytes, 0};
  for (ZSTD_inBuffer in{input.data(), 0, 0}; in.size < input.size();) {
    in.size = std::min(in.size + kZstdBlockBytes, input.size());
    const ZSTD_EndDirective then = in.size < input.size() ? ZSTD_e_flush : ZSTD_e_end;
    if (CheckCompressed(ZSTD_compressStream2(context, &out, &in, then)) != 0) {
      throw Error(ErrorCode::kInternal, "a compressed page outgrew its bound");
    }
  }
  return {scratch->data<char>(), out.pos};
}

uint64_t MaxDecompressedBytes(Codec codec, uint64_t input_bytes) {
  switch (codec) {
    case Codec::kUncompressed:
      return input_bytes;
    case Codec::kSnappy:  // Three bytes copy 64.
      return input_bytes * 22;
    case Codec::kLz4:  // Each further byte of a length adds 255.
    case Codec::kLz4Raw:
      return input_bytes * 255;
    case Codec::kGzip:  // Two bits copy 258 bytes.
      return input_bytes * 1032;
    case Codec::kZstd:  // Four bytes repeat one for a block of 128 kB.
      return input_bytes << 15;
    default:  // Brotli's blocks have 16 MB.
      return input_bytes << 24;
  }
}

void Decompress(Codec codec, std::string_view input, std::span<char> out) {
  // Writers store nothing, or an empty stream, for an empty page.
  if (!out.empty() && !TryDecompress(codec, input, out)) {
    ThrowCorrupt("a page does not decompress to its stated size");
  }
}

bool DecompressStart(Codec codec, std::string_view input, std::span<char> out) {
  // zstd's marks for a size that is unknown or damaged are huge.
  if (codec != Codec::kZstd ||
      ZSTD_getFrameContentSize(input.data(), input.size()) > kMaxStreamedBytes) {
    return false;
  }
  auto* context = ThreadContext<ZSTD_createDCtx, ZSTD_freeDCtx>();
  ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
  ZSTD_inBuffer from{input.data(), input.size(), 0};
  ZSTD_outBuffer to{out.data(), out.size(), 0};
  return ZSTD_isError(ZSTD_decompressStream(context, &to, &from)) == 0 && to.pos == to.size;
}

uint32_t Crc32(std::string_view bytes, uint32_t crc) {
  return bytes.empty() ? crc : libdeflate_crc32(crc, bytes.data(), bytes.size());
}

}  // namespace carbonlake::parquet
