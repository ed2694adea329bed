#include "core/delta/deletion_vector.h"

#include <libdeflate.h>
#include <roaring/roaring.h>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/packed.h"
#include "core/base/threads.h"
#include "core/delta/paths.h"
#include "core/delta/value_text.h"

namespace carbonlake::delta {
namespace {

// Writers use the portable layout: little-endian, with a key before each bitmap. The protocol's
// example has the older one, big-endian and with a size before each bitmap.
constexpr uint32_t kPortableMagic = 1681511377;
constexpr uint32_t kOlderMagic = 1681511376;

constexpr uint32_t kRoaringCookieWithoutRuns = 12346;
constexpr uint32_t kMaxRoaringContainers = 1 << 16;

constexpr char kFileFormatVersion = 1;
constexpr size_t kEncodedUuidSize = 20;

// A mask takes a bit for every position before its last.
constexpr uint64_t kMaxPositions = uint64_t{1} << 32;

// The caller adds which vector it was.
[[noreturn]] void Damaged(std::string cause) { throw Error(ErrorCode::kCorrupt, std::move(cause)); }

uint32_t TakeWord(std::string_view& bytes, bool big_endian) {
  if (bytes.size() < sizeof(uint32_t)) Damaged("it is truncated");
  const auto word = TakeRaw<uint32_t>(bytes);
  return big_endian ? __builtin_bswap32(word) : word;
}

std::string DecodeZ85(std::string_view text) {
  static constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
  if (text.size() % 5 != 0) Damaged("invalid Z85 text");
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(5)) {
    // Spark pads the last word with zero bytes. Rust's encoder starts it with a "#" for each byte
    // that it lacks, as no whole word can start.
    const size_t lacking = text.size() == 5 ? text.find_first_not_of('#') : 0;
    if (lacking >= sizeof(uint32_t)) Damaged("invalid Z85 text");
    uint64_t word = 0;
    for (const char letter : text.substr(lacking, 5 - lacking)) {
      const size_t digit = kDigits.find(letter);
      if (digit == std::string_view::npos) Damaged("invalid Z85 text");
      word = word * kDigits.size() + digit;
    }
    word <<= 8 * lacking;
    if (word > UINT32_MAX) Damaged("invalid Z85 text");
    AppendRaw(bytes, __builtin_bswap32(static_cast<uint32_t>(word)));
    bytes.resize(bytes.size() - lacking);
  }
  return bytes;
}

// A relative vector is named by a folder, which may be empty, and a UUID in Z85.
std::string RelativeUri(std::string_view encoded) {
  if (encoded.size() < kEncodedUuidSize) Damaged("its name is too short");
  const std::string_view folder = encoded.substr(0, encoded.size() - kEncodedUuidSize);
  return Cat(PercentEncode(folder), folder.empty() ? "" : "/", "deletion_vector_",
             FormatUuid(DecodeZ85(encoded.substr(folder.size()))), ".bin");
}

// A file starts with its version. Each vector in it lies between a big-endian size and CRC-32.
std::string ReadFromFile(ObjectStore& store, const ObjectInfo& object,
                         const DeletionVector& vector) {
  const uint64_t offset_bytes = vector.offset_bytes.value_or(1);
  const uint64_t framed_bytes = vector.size_bytes + 2 * sizeof(uint32_t);
  if (offset_bytes > object.size_bytes || framed_bytes > object.size_bytes - offset_bytes) {
    Damaged("it is truncated");
  }
  char version = 0;
  store.ReadAt(object.key, 0, {&version, 1});
  if (version != kFileFormatVersion) Damaged(Cat("unknown format version ", int{version}));
  std::string framed(framed_bytes, '\0');
  store.ReadAt(object.key, offset_bytes, framed);
  std::string_view rest = framed;
  if (TakeWord(rest, /*big_endian=*/true) != vector.size_bytes) {
    Damaged("its size is not the one in the log");
  }
  std::string bitmap(rest.substr(0, vector.size_bytes));
  rest.remove_prefix(bitmap.size());
  if (TakeWord(rest, /*big_endian=*/true) != libdeflate_crc32(0, bitmap.data(), bitmap.size())) {
    Damaged("its checksum does not match");
  }
  return bitmap;
}

std::string ReadInline(const DeletionVector& vector) {
  std::string bytes = DecodeZ85(vector.path_or_inline);
  if (std::ssize(bytes) < vector.size_bytes) Damaged("it is truncated");
  bytes.resize(vector.size_bytes);  // Z85 pads to four bytes.
  return bytes;
}

// Collects positions. CRoaring's safe deserializer keeps within its buffer but does not check that
// the contents make sense, so we only iterate over them, and check each.
struct Collector {
  RowMask mask;
  uint64_t limit = 0;
  uint64_t high_bits = 0;
  uint64_t next = 0;
  std::exception_ptr failure;  // Exceptions must not pass through C.

  void Add(uint64_t position) {
    if (position < next) Damaged("its positions are out of order");
    if (position >= limit) Damaged(Cat("it deletes row ", position, " of ", limit));
    mask.Add(position);
    next = position + 1;
    if (mask.count() % (1 << 20) == 0) CheckCancel();
  }

  static bool Visit(uint32_t low_bits, void* argument) {
    auto* self = static_cast<Collector*>(argument);
    try {
      self->Add(self->high_bits | low_bits);
    } catch (...) {
      self->failure = std::current_exception();
    }
    return !self->failure;
  }
};

void TakeBitmap(std::string_view& bytes, Collector* collector) {
  // Older releases of CRoaring take a huge count of containers for a negative one.
  std::string_view header = bytes;
  if (TakeWord(header, false) == kRoaringCookieWithoutRuns &&
      TakeWord(header, false) > kMaxRoaringContainers) {
    Damaged("invalid bitmap");
  }
  const size_t size = roaring_bitmap_portable_deserialize_size(bytes.data(), bytes.size());
  if (size == 0 || size > bytes.size()) Damaged("invalid bitmap");
  roaring_bitmap_t* bitmap = roaring_bitmap_portable_deserialize_safe(bytes.data(), size);
  if (bitmap == nullptr) Damaged("invalid bitmap");
  roaring_iterate(bitmap, Collector::Visit, collector);
  roaring_bitmap_free(bitmap);
  if (collector->failure) std::rethrow_exception(collector->failure);
  bytes.remove_prefix(size);
}

RowMask Decode(std::string_view bytes, const DeletionVector& vector, uint64_t num_rows) {
  const uint32_t magic = TakeWord(bytes, false);
  const bool portable = magic == kPortableMagic;
  const bool big_endian = magic == __builtin_bswap32(kOlderMagic);
  if (!portable && !big_endian && magic != kOlderMagic) Damaged("unknown magic number");
  uint64_t count = TakeWord(bytes, big_endian);
  if (portable) count |= uint64_t{TakeWord(bytes, false)} << 32;
  Collector collector{.limit = std::min(num_rows, kMaxPositions)};
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t key_or_size = TakeWord(bytes, big_endian);
    collector.high_bits = (portable ? key_or_size : i) << 32;
    TakeBitmap(bytes, &collector);
  }
  if (collector.mask.count() != static_cast<uint64_t>(vector.cardinality)) {
    Damaged(
        Cat("it deletes ", collector.mask.count(), " rows, and the log says ", vector.cardinality));
  }
  return std::move(collector.mask);
}

}  // namespace

std::shared_ptr<const RowMask> ReadDeletionVector(const Location& table,
                                                  const DeletionVector& vector, uint64_t num_rows) {
  std::string key;
  try {
    std::optional<ObjectInfo> object;
    if (vector.storage_type != 'i') {
      const std::string& name = vector.path_or_inline;
      key = ResolvePath(table.key, vector.storage_type == 'u' ? RelativeUri(name) : name);
      object = table.store->Stat(key);
      if (!object)
        throw Error(ErrorCode::kNotFound, Cat("deletion vector \"", key, "\" is missing"));
    }
    const std::string cache_key =
        Cat("deletion-vector:", num_rows, ':', vector.cardinality, ':', vector.size_bytes, ':',
            object ? object->version : "", ':', vector.UniqueId(), key);
    if (auto cached = cache::Find<const RowMask>(cache_key)) return cached;
    const std::string bytes =
        object ? ReadFromFile(*table.store, *object, vector) : ReadInline(vector);
    auto mask = std::make_shared<const RowMask>(Decode(bytes, vector, num_rows));
    return cache::Insert(cache_key, mask, mask->size_bytes());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kCorrupt) throw;
    const std::string which =
        key.empty() ? Cat("in the log of \"", table.key, '"') : Cat('"', key, '"');
    throw Error(ErrorCode::kCorrupt,
                Cat("deletion vector ", which, " is damaged: ", error.message()));
  }
}

}  // namespace carbonlake::delta
