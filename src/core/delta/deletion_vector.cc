#include "core/delta/deletion_vector.h"

#include <libdeflate.h>

#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/packed.h"
#include "core/base/threads.h"
#include "core/delta/paths.h"
#include "core/delta/roaring_format.h"
#include "core/delta/uuid.h"
#include "core/delta/value_text.h"
#include "core/parquet/memory_claim.h"
#include "core/store/logged_object.h"

namespace carbonlake::delta {
namespace {

// Writers use the portable layout: little-endian, with a key before each bitmap. The protocol's
// example has the older one, big-endian and with a size before each bitmap.
constexpr uint32_t kPortableMagic = 1681511377;
constexpr uint32_t kOlderMagic = 1681511376;

constexpr char kFileFormatVersion = 1;
constexpr size_t kEncodedUuidSize = 20;

constexpr std::string_view kDigits =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

// Offsets have 31 bits, and a vector takes at most about 512 MB.
constexpr uint64_t kMaxFileBytes = uint64_t{256} << 20;

// A remote file's version is checked by the vectors that start this near to it. The others have
// their checksum and magic number.
constexpr uint64_t kNearStartBytes = 16 << 10;

// The caller adds which vector it was.
[[noreturn]] void Damaged(std::string cause) { throw Error(ErrorCode::kCorrupt, std::move(cause)); }

uint32_t TakeWord(std::string_view& bytes, bool big_endian) {
  if (bytes.size() < sizeof(uint32_t)) Damaged("it is truncated");
  const auto word = TakeRaw<uint32_t>(bytes);
  return big_endian ? __builtin_bswap32(word) : word;
}

std::string DecodeZ85(std::string_view text) {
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
    for (size_t byte = sizeof(uint32_t); byte-- > lacking;) {
      bytes += static_cast<char>(word >> (8 * byte));
    }
  }
  return bytes;
}

// Takes whole words.
std::string EncodeZ85(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    uint32_t word = TakeWord(bytes, /*big_endian=*/true);
    text.append(5, ' ');
    for (auto letter = text.rbegin(); letter != text.rbegin() + 5; ++letter) {
      *letter = kDigits[word % kDigits.size()];
      word /= kDigits.size();
    }
  }
  return text;
}

// A relative vector is named by a folder, which may be empty, and a UUID in Z85.
std::string RelativeUri(std::string_view encoded) {
  if (encoded.size() < kEncodedUuidSize) Damaged("its name is too short");
  const std::string_view folder = encoded.substr(0, encoded.size() - kEncodedUuidSize);
  return Cat(PercentEncode(folder), folder.empty() ? "" : "/", "deletion_vector_",
             FormatUuid(DecodeZ85(encoded.substr(folder.size()))), ".bin");
}

// A file starts with its version. Each vector in it lies between a big-endian size and CRC-32.
ByteRange FramedRange(const DeletionVector& vector) {
  return {static_cast<uint64_t>(vector.offset_bytes.value_or(1)),
          vector.size_bytes + 2 * sizeof(uint32_t)};
}

ObjectInfo LocateVector(ObjectStore& store, const std::string& key, const DeletionVector& vector,
                        std::string_view stamp) {
  if (store.remote()) {
    const auto [offset_bytes, size_bytes] = FramedRange(vector);
    return LoggedStart(key, offset_bytes + size_bytes, Cat(stamp, ' ', vector.cardinality));
  }
  std::optional<ObjectInfo> object = store.Stat(key);
  if (!object) throw Error(ErrorCode::kNotFound, Cat("deletion vector \"", key, "\" is missing"));
  return std::move(*object);
}

std::string MaskKey(const DeletionVector& vector, uint64_t num_rows, const ObjectInfo& object) {
  return Cat("deletion-vector:", num_rows, ':', vector.cardinality, ':', vector.size_bytes, ':',
             object.version, ':', vector.UniqueId(), object.key);
}

std::string ReadFromFile(ObjectStore& store, const ObjectInfo& object, const DeletionVector& vector,
                         uint64_t num_rows) {
  const auto [offset_bytes, framed_bytes] = FramedRange(vector);
  if (offset_bytes > object.size_bytes || framed_bytes > object.size_bytes - offset_bytes) {
    Damaged("it is truncated");
  }
  // A remote file's size is only the log's word. No bitmap takes four bytes for each row.
  if (framed_bytes / 4 > num_rows + 1024) Damaged("it is too large for the rows of its data file");
  parquet::CheckExpansion(store.remote() ? 0 : framed_bytes, 2 * framed_bytes);
  std::string framed(framed_bytes, '\0');
  store.Read(object, offset_bytes, framed, nullptr);
  char version = kFileFormatVersion;
  if (!store.remote() || offset_bytes < kNearStartBytes) {
    store.Read(object, 0, {&version, 1}, nullptr);
  }
  if (version != kFileFormatVersion) Damaged(Cat("unknown format version ", int{version}));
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

RowMask Decode(std::string_view bytes, const DeletionVector& vector, uint64_t num_rows) {
  const uint32_t magic = TakeWord(bytes, false);
  const bool portable = magic == kPortableMagic;
  const bool big_endian = magic == __builtin_bswap32(kOlderMagic);
  if (!portable && !big_endian && magic != kOlderMagic) Damaged("unknown magic number");
  uint64_t count = TakeWord(bytes, big_endian);
  if (portable) count |= uint64_t{TakeWord(bytes, false)} << 32;
  const uint64_t limit = std::min(num_rows, Positions::kLimit);
  const uint64_t stored_bytes = bytes.size();
  RowMask mask;
  uint64_t next = 0;
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t key_or_size = TakeWord(bytes, big_endian);
    const uint64_t high_bits = (portable ? key_or_size : i) << 32;
    TakeRoaring(bytes, [&](uint64_t begin, uint64_t end) {
      const uint64_t last = high_bits + (end - 1);
      if (high_bits + begin < next) Damaged("its positions are out of order");
      if (last >= limit) Damaged(Cat("it deletes row ", last, " of ", limit));
      // The mask has a bit for every row up to this one, and doubles as it grows.
      if (last / 8 >= mask.size_bytes()) parquet::CheckExpansion(stored_bytes, last / 4);
      for (next = high_bits + begin; next <= last; ++next) mask.Add(next);
    });
  }
  if (mask.count() != static_cast<uint64_t>(vector.cardinality)) {
    Damaged(Cat("it deletes ", mask.count(), " rows, and the log says ", vector.cardinality));
  }
  return mask;
}

}  // namespace

std::string VectorKey(std::string_view table_key, const DeletionVector& vector) {
  if (vector.storage_type == 'i') return "";
  const std::string& name = vector.path_or_inline;
  return ResolvePath(table_key, vector.storage_type == 'u' ? RelativeUri(name) : name);
}

void PrefetchDeletionVector(const Location& table, const DeletionVector& vector, uint64_t num_rows,
                            std::string_view stamp, StoreCounters* counters) {
  if (vector.storage_type == 'i' || !table.store->remote()) return;
  try {
    const ObjectInfo object =
        LocateVector(*table.store, VectorKey(table.key, vector), vector, stamp);
    if (cache::FindEntry(MaskKey(vector, num_rows, object)) != nullptr) return;
    const ByteRange range = FramedRange(vector);
    table.store->Prefetch(object, {&range, 1}, counters);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kCorrupt) throw;  // The read words that.
  }
}

std::shared_ptr<const RowMask> ReadDeletionVector(const Location& table,
                                                  const DeletionVector& vector, uint64_t num_rows,
                                                  std::string_view stamp) {
  std::string key;
  try {
    key = VectorKey(table.key, vector);
    const ObjectInfo object =
        key.empty() ? ObjectInfo() : LocateVector(*table.store, key, vector, stamp);
    const std::string cache_key = MaskKey(vector, num_rows, object);
    if (auto cached = cache::Find<const RowMask>(cache_key)) return cached;
    const std::string bytes =
        key.empty() ? ReadInline(vector) : ReadFromFile(*table.store, object, vector, num_rows);
    auto mask = std::make_shared<const RowMask>(Decode(bytes, vector, num_rows));
    return cache::Insert(cache_key, mask, mask->size_bytes());
  } catch (const Error& error) {
    const std::string which =
        key.empty() ? Cat("in the log of \"", table.key, '"') : Cat('"', key, '"');
    if (error.code() == ErrorCode::kLimitExceeded) {
      throw Error(error.code(), Cat("cannot read deletion vector ", which, ": ", error.message()),
                  error.detail(), error.hint());
    }
    if (error.code() != ErrorCode::kCorrupt) throw;
    throw Error(ErrorCode::kCorrupt,
                Cat("deletion vector ", which, " is damaged: ", error.message()));
  }
}

VectorWriter::~VectorWriter() {
  for (const std::string& key : finished_keys_) {
    try {
      table_.store->Delete(key);
    } catch (...) {  // NOLINT(bugprone-empty-catch): a file that no commit names harms no reader.
    }
  }
}

std::shared_ptr<const DeletionVector> VectorWriter::Write(const Positions& positions) {
  if (size_bytes_ > kMaxFileBytes) Finish();
  if (!file_) {
    std::string uuid = RandomUuidBytes();
    if (transaction_id_ != 0) {
      const uint64_t big_endian = __builtin_bswap64(transaction_id_);
      std::memcpy(uuid.data(), &big_endian, sizeof(big_endian));
    }
    name_ = EncodeZ85(uuid);
    file_ = table_.store->Create(ResolvePath(table_.key, RelativeUri(name_)));
    file_->Append({&kFileFormatVersion, 1});
    size_bytes_ = 1;
  }
  std::string bitmap;
  AppendRaw(bitmap, kPortableMagic);
  AppendRaw(bitmap, uint64_t{1});  // One bitmap,
  AppendRaw(bitmap, uint32_t{0});  // of the positions whose high half is zero.
  positions.Serialize(&bitmap);

  std::string framed;
  AppendRaw(framed, __builtin_bswap32(static_cast<uint32_t>(bitmap.size())));
  framed += bitmap;
  AppendRaw(framed, __builtin_bswap32(libdeflate_crc32(0, bitmap.data(), bitmap.size())));
  file_->Append(framed);
  return std::make_shared<const DeletionVector>(DeletionVector{
      .path_or_inline = name_,
      .offset_bytes = static_cast<int64_t>(std::exchange(size_bytes_, size_bytes_ + framed.size())),
      .size_bytes = std::ssize(bitmap),
      .cardinality = static_cast<int64_t>(positions.count())});
}

void VectorWriter::Finish() {
  if (!file_) return;
  finished_keys_.push_back(file_->Finish(/*durable=*/true).key);
  file_.reset();
  size_bytes_ = 0;
}

}  // namespace carbonlake::delta
