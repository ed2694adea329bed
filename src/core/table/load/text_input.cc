#include "core/table/load/text_input.h"

#include <iconv.h>
#include <strings.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <new>
#include <utility>

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/threads.h"

namespace carbonlake {
namespace {

using namespace std::string_view_literals;

constexpr size_t kHeldInputBytes = size_t{128} << 10;
constexpr size_t kMagicBytes = 8;
constexpr int kMaxZstdWindowLog = 27;
constexpr uint64_t kRemoteStepBytes = uint64_t{8} << 20;

class StoredBytes final : public ByteStream {
 public:
  StoredBytes(ObjectStore& store, const ObjectInfo& object, uint64_t* read_bytes)
      : store_(store), object_(object), hold_(store.Hold(object.key)), read_bytes_(*read_bytes) {}

  size_t Read(std::span<char> out) override {
    CheckCancel();
    out = out.first(std::min<uint64_t>(out.size(), object_.size_bytes - offset_bytes_));
    if (out.empty()) return 0;
    if (store_.remote()) AskAhead();
    store_.Read(object_, offset_bytes_, out, nullptr);
    offset_bytes_ += out.size();
    read_bytes_ += out.size();
    return out.size();
  }

 private:
  void AskAhead() {
    while (asked_bytes_ < std::min(offset_bytes_ + kRemoteStepBytes, object_.size_bytes)) {
      const ByteRange range{asked_bytes_,
                            std::min(kRemoteStepBytes, object_.size_bytes - asked_bytes_)};
      store_.Prefetch(object_, {&range, 1}, nullptr);
      asked_bytes_ += range.size_bytes;
    }
  }

  ObjectStore& store_;
  const ObjectInfo object_;
  const std::shared_ptr<void> hold_;
  uint64_t& read_bytes_;
  uint64_t offset_bytes_ = 0;
  uint64_t asked_bytes_ = 0;
};

// Holds some of a stream, so that it can be looked at before it is taken.
class HeldBytes final : public ByteStream {
 public:
  explicit HeldBytes(std::unique_ptr<ByteStream> input) : input_(std::move(input)) {}

  // At least `wanted_bytes`, which are few, unless the stream ends first.
  std::string_view Peek(size_t wanted_bytes) {
    while (held_.size() < wanted_bytes) {
      char* bytes = buffer_.Reserve<char>(kHeldInputBytes);
      if (!held_.empty()) std::memmove(bytes, held_.data(), held_.size());
      const size_t added = input_->Read({bytes + held_.size(), kHeldInputBytes - held_.size()});
      held_ = {bytes, held_.size() + added};
      if (added == 0) break;
    }
    return held_;
  }

  void Drop(size_t size_bytes) { held_.remove_prefix(size_bytes); }

  size_t Read(std::span<char> out) override {
    if (held_.empty()) return input_->Read(out);
    const size_t size_bytes = held_.copy(out.data(), out.size());
    Drop(size_bytes);
    return size_bytes;
  }

 private:
  const std::unique_ptr<ByteStream> input_;
  Buffer buffer_;
  std::string_view held_;
};

// A file may be several compressed streams in a row, but must end where one does.
class Decompressor : public ByteStream {
 public:
  explicit Decompressor(std::unique_ptr<HeldBytes> input) : input_(std::move(input)) {}

  size_t Read(std::span<char> out) final {
    for (;;) {
      CheckCancel();
      const std::string_view input = input_->Peek(1);
      if (input.empty() && at_boundary_) return 0;
      const Step step = Decompress(input, out);
      input_->Drop(step.read_bytes);
      at_boundary_ = step.at_boundary;
      if (step.written_bytes > 0) return step.written_bytes;
      if (input.empty() && !at_boundary_) Fail("it is cut short");
    }
  }

 protected:
  struct Step {
    size_t read_bytes;
    size_t written_bytes;
    bool at_boundary;
  };

  [[noreturn]] static void Fail(std::string_view reason) {
    throw Error(ErrorCode::kCorrupt, Cat("cannot decompress the file: ", reason));
  }

 private:
  virtual Step Decompress(std::string_view input, std::span<char> out) = 0;

  const std::unique_ptr<HeldBytes> input_;
  bool at_boundary_ = false;
};

class GzipBytes final : public Decompressor {
 public:
  explicit GzipBytes(std::unique_ptr<HeldBytes> input) : Decompressor(std::move(input)) {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  GzipBytes(const GzipBytes&) = delete;
  GzipBytes& operator=(const GzipBytes&) = delete;
  ~GzipBytes() override { inflateEnd(&stream_); }

 private:
  Step Decompress(std::string_view input, std::span<char> out) override {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = out.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      Fail(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return {input.size() - stream_.avail_in, out.size() - stream_.avail_out,
            status == Z_STREAM_END};
  }

  z_stream stream_{};
};

class ZstdBytes final : public Decompressor {
 public:
  explicit ZstdBytes(std::unique_ptr<HeldBytes> input) : Decompressor(std::move(input)) {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kMaxZstdWindowLog);
  }

 private:
  Step Decompress(std::string_view input, std::span<char> out) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
      throw Error(ErrorCode::kLimitExceeded,
                  Cat("cannot decompress the file: its zstd window is larger than ",
                      1 << (kMaxZstdWindowLog - 20), " MB"),
                  "", "Compress it again without --long.");
    }
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_isError(status) != 0) Fail(ZSTD_getErrorName(status));
    return {from.pos, to.pos, status == 0};
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

using Iconv = std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)>;

// Takes PostgreSQL's names too.
Iconv OpenIconv(const std::string& encoding) {
  const bool windows = encoding.size() > 3 && strncasecmp(encoding.c_str(), "WIN", 3) == 0 &&
                       encoding[3] >= '0' && encoding[3] <= '9';
  std::string name = windows ? "CP" + encoding.substr(3) : encoding;
  std::ranges::replace(name, '_', '-');
  if (strcasecmp(name.c_str(), "latin-1") == 0) name = "LATIN1";
  iconv_t handle = iconv_open("UTF-8", name.c_str());
  const bool opened = reinterpret_cast<intptr_t>(handle) != -1;
  Iconv owner(opened ? handle : nullptr, iconv_close);
  // A slash starts iconv's own options, which can drop characters.
  if (!opened || name.find('/') != std::string::npos) {
    throw Error(ErrorCode::kInvalidArgument, Cat("encoding \"", encoding, "\" is not known"), "",
                "Examples are \"UTF-8\", \"windows-1252\", \"LATIN1\" and \"UTF-16LE\".");
  }
  return owner;
}

class ConvertedBytes final : public ByteStream {
 public:
  ConvertedBytes(std::unique_ptr<HeldBytes> input, const std::string& encoding)
      : input_(std::move(input)), iconv_(OpenIconv(encoding)) {
    if (strncasecmp(encoding.c_str(), "UTF-16", 6) == 0) unit_bytes_ = 2;
    if (strncasecmp(encoding.c_str(), "UTF-32", 6) == 0) unit_bytes_ = 4;
  }

  size_t Read(std::span<char> out) override {
    for (;;) {
      const std::string_view input = input_->Peek(kMagicBytes);
      char* from = const_cast<char*>(input.data());
      size_t unread = input.size();
      char* to = out.data();
      size_t room = out.size();
      // At the end, some encodings still hold a letter that waits for its accent.
      iconv(iconv_.get(), input.empty() ? nullptr : &from, &unread, &to, &room);
      input_->Drop(input.size() - unread);
      if (room < out.size() || input.empty()) return out.size() - room;
      if (unread == input.size()) {
        input_->Drop(std::min(unit_bytes_, unread));
        out[0] = '\xff';
        return 1;
      }
    }
  }

 private:
  const std::unique_ptr<HeldBytes> input_;
  const Iconv iconv_;
  size_t unit_bytes_ = 1;
};

using Signature = std::pair<std::string_view, std::string_view>;

void RefuseOtherFormats(std::string_view start) {
  static constexpr std::array<Signature, 6> kFormats = {{
      {"PK\3\4", "a zip archive or a spreadsheet"},
      {"\xd0\xcf\x11\xe0", "a spreadsheet"},
      {"\xfd\x37zXZ", "compressed with xz"},
      {"BZh91AY", "compressed with bzip2"},
      {"\x04\x22\x4d\x18", "compressed with LZ4"},
      {"PAR1\x15", "Parquet"},
  }};
  for (const auto& [magic, format] : kFormats) {
    if (!start.starts_with(magic)) continue;
    throw Error(ErrorCode::kUnsupported, Cat("cannot read the file as CSV: it is ", format), "",
                "CSV may be compressed with gzip or zstd. Parquet must not be compressed whole.");
  }
}

// Empty for UTF-8.
std::string TakeEncoding(HeldBytes* input, const std::string& given) {
  static constexpr std::array<Signature, 5> kMarks = {{
      {"\xef\xbb\xbf", ""},
      {"\xff\xfe\0\0"sv, "UTF-32LE"},
      {"\0\0\xfe\xff"sv, "UTF-32BE"},
      {"\xff\xfe", "UTF-16LE"},
      {"\xfe\xff", "UTF-16BE"},
  }};
  const std::string_view start = input->Peek(kMagicBytes);
  for (const auto& [mark, encoding] : kMarks) {
    if (!start.starts_with(mark)) continue;
    input->Drop(mark.size());
    return std::string(encoding);
  }
  if (given.empty() && start.size() >= 2 && (start[0] == 0) != (start[1] == 0)) {
    return start[0] == 0 ? "UTF-16BE" : "UTF-16LE";  // No other text has a zero byte.
  }
  const bool utf8 =
      strcasecmp(given.c_str(), "UTF8") == 0 || strcasecmp(given.c_str(), "UTF-8") == 0;
  return utf8 ? "" : given;
}

}  // namespace

std::unique_ptr<ByteStream> OpenText(ObjectStore& store, const ObjectInfo& object,
                                     const std::string& encoding, uint64_t* read_bytes) {
  auto input =
      std::make_unique<HeldBytes>(std::make_unique<StoredBytes>(store, object, read_bytes));
  const std::string_view start = input->Peek(kMagicBytes);
  if (start.starts_with("\x1f\x8b")) {
    input = std::make_unique<HeldBytes>(std::make_unique<GzipBytes>(std::move(input)));
  } else if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18")) {
    input = std::make_unique<HeldBytes>(std::make_unique<ZstdBytes>(std::move(input)));
  }
  RefuseOtherFormats(input->Peek(kMagicBytes));
  const std::string found = TakeEncoding(input.get(), encoding);
  if (found.empty()) return input;
  return std::make_unique<ConvertedBytes>(std::move(input), found);
}

void CheckEncoding(const std::string& encoding) {
  if (!encoding.empty()) OpenIconv(encoding);
}

}  // namespace carbonlake
