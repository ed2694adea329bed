#include "core/parquet/page_decoder.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/base/per_thread.h"
#include "core/base/threads.h"
#include "core/base/unpack.h"
#include "core/parquet/codec.h"
#include "core/parquet/encodings.h"
#include "core/parquet/limits.h"

namespace carbonlake::parquet {
namespace {

using Form = Page::Form;

// Each pick copies its dictionary entry, however long that is.
constexpr uint64_t kMaxResolvedBytes = uint64_t{4} << 20;

// Of a dictionary between these sizes, a pick decompresses only what leads up to its entries.
constexpr int64_t kMinPartialBytes = int64_t{32} << 10;
constexpr int64_t kMaxPartialBytes = int64_t{4} << 20;

// One buffer for each step of decoding.
struct Scratch {
  Buffer uncompressed;
  Buffer levels;
  Buffer offsets;
  Buffer stored;
  Buffer converted;
  Buffer dense;
};

// Lends the thread's scratch, and afterwards frees what an unusually large page made of it.
class ScratchLease {
 public:
  ScratchLease() : scratch_(PerThread<Scratch>()) {}
  ScratchLease(const ScratchLease&) = delete;
  ScratchLease& operator=(const ScratchLease&) = delete;
  ~ScratchLease() {
    for (Buffer* buffer : {&scratch_.uncompressed, &scratch_.levels, &scratch_.offsets,
                           &scratch_.stored, &scratch_.converted, &scratch_.dense}) {
      if (buffer->capacity_bytes() > kKeptBytes) *buffer = Buffer();
    }
  }

  Scratch* operator->() const { return &scratch_; }

 private:
  static constexpr size_t kKeptBytes = size_t{8} << 20;

  Scratch& scratch_;
};

uint32_t CheckedCount(int32_t count) {
  if (count < 0) ThrowCorrupt("a page has a negative number of values");
  if (static_cast<uint32_t>(count) > kMaxPageValues) {
    ThrowLimitExceeded("values in a page", kMaxPageValues);
  }
  return count;
}

int BitWidth(uint32_t value) { return static_cast<int>(std::bit_width(value)); }

int ReadCodeWidth(ByteReader& in) {
  const int bit_width = in.Read<uint8_t>();
  if (bit_width > 32) ThrowCorrupt("dictionary codes have an invalid bit width");
  return bit_width;
}

uint32_t EntryCount(const PageHeader& page) {
  const auto& header = page.dictionary_page_header;
  if (!header) ThrowCorrupt("a dictionary page lacks its header");
  if (header->encoding != Encoding::kPlain && !IsDictionaryEncoding(header->encoding)) {
    throw Error(ErrorCode::kUnsupported, "the dictionary's encoding is not supported");
  }
  return CheckedCount(header->num_values);
}

// Whether `bytes` start with `count` whole values in the PLAIN encoding.
bool HoldsPlain(const Leaf& leaf, std::string_view bytes, uint32_t count) {
  if (leaf.physical != PhysicalType::kByteArray) {
    return uint64_t{count} * leaf.width_bytes <= bytes.size();
  }
  uint64_t end_bytes = 0;
  for (; count > 0 && end_bytes + sizeof(uint32_t) <= bytes.size(); --count) {
    end_bytes += sizeof(uint32_t) + LoadUnaligned<uint32_t>(bytes.data() + end_bytes);
  }
  return count == 0 && end_bytes <= bytes.size();
}

uint8_t WidthFor(uint64_t largest) {
  if (largest <= UINT8_MAX) return largest == 0 ? 0 : 1;
  return largest <= UINT16_MAX ? 2 : largest <= UINT32_MAX ? 4 : 8;
}

// Calls `function` with a zero of the unsigned type of 1, 2 or 4 bytes.
template <typename Function>
void DispatchWidth(int width_bytes, const Function& function) {
  if (width_bytes == 1) return function(uint8_t{});
  if (width_bytes == 2) return function(uint16_t{});
  function(uint32_t{});
}

// Gives each valid slot the next of the `dense` values, and the others `null`. Has no branch, as
// NULLs come at random.
template <typename T>
void Spread(const T* __restrict dense, const uint8_t* __restrict valid, size_t size, T null,
            T* __restrict out) {
  using Bits = std::conditional_t<std::is_same_v<T, double>, uint64_t, T>;
  const auto null_bits = std::bit_cast<Bits>(null);
  size_t next = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < size; ++i) {
    const Bits mask = -static_cast<Bits>(valid[i]);
    const Bits bits = ((std::bit_cast<Bits>(dense[next]) ^ null_bits) & mask) ^ null_bits;
    out[i] = std::bit_cast<T>(bits);
    next += valid[i];
  }
}

struct EncodedLevels {
  Encoding encoding = Encoding::kRle;
  std::string_view bytes;
};

// Decodes one page.
class Decoder {
 public:
  explicit Decoder(const PageFormat& format)
      : format_(format), leaf_(format.leaf), claim_(format.account) {}

  Page DecodeDictionary(const StoredPage& stored, uint32_t count) && {
    page_.size = count_ = count;
    if (count > 0) DecodeValues(Encoding::kPlain, Uncompress(stored, 0));
    return std::move(page_);
  }

  Page DecodeData(const StoredPage& stored, const ChunkDictionary& dictionary) && {
    page_.size = SlotCount(stored.header);
    const std::string_view values = DecodeLevels(stored);
    const Encoding encoding = ValueEncoding(stored.header);
    if (format_.converter == nullptr) return std::move(page_);
    DecodeAny(encoding, values, dictionary);
    return std::move(page_);
  }

  PickedValues Pick(const StoredPage& stored, std::span<const uint32_t> slots) && {
    page_.size = SlotCount(stored.header);
    const std::string_view bytes = DecodeLevels(stored);
    PickedValues picked;
    std::vector<uint32_t> positions;  // Among the values that are not NULL.
    uint32_t counted = 0;
    uint32_t position = 0;
    for (const uint32_t slot : slots) {
      position =
          valid_ != nullptr ? std::accumulate(valid_ + counted, valid_ + slot, position) : slot;
      counted = slot;
      picked.valid.push_back(valid_ != nullptr ? valid_[slot] : count_ > 0);
      if (picked.valid.back() != 0) positions.push_back(position);
    }
    picked.count = positions.size();
    if (positions.empty()) return picked;

    count_ = positions.back() + 1;
    const Encoding encoding = ValueEncoding(stored.header);
    if (!IsDictionaryEncoding(encoding)) {
      const StoredValues values = DecodeStored(encoding, bytes);
      size_t copied_bytes = 0;
      for (const uint32_t i : positions) copied_bytes += SizeOf(values, i);
      claim_.Add(copied_bytes);
      picked.plain = PickPlain(leaf_, values, positions);
      return picked;
    }
    ByteReader in(bytes);
    const int bit_width = ReadCodeWidth(in);
    auto* codes = claim_.Reserve<uint32_t>(&scratch_->dense, count_);
    DecodeRle(in.rest(), bit_width, count_, codes);
    for (const uint32_t i : positions) picked.codes.push_back(codes[i]);
    return picked;
  }

  bool Resolve(const StoredPage& stored, uint32_t size, std::span<PickedValues> picks) && {
    for (const PickedValues& picked : picks) {
      for (const uint32_t code : picked.codes) {
        if (code >= size) ThrowCorrupt("a dictionary code is out of range");
        count_ = std::max(count_, code + 1);
      }
    }
    const StoredValues entries = DecodeStored(Encoding::kPlain, UncompressEntries(stored, size));
    uint64_t copied_bytes = 0;
    for (const PickedValues& picked : picks) {
      for (const uint32_t code : picked.codes) copied_bytes += SizeOf(entries, code);
    }
    if (copied_bytes > kMaxResolvedBytes) return false;
    for (PickedValues& picked : picks) {
      if (!picked.codes.empty()) picked.plain = PickPlain(leaf_, entries, picked.codes);
      picked.codes.clear();
    }
    return true;
  }

  Page DecodePicked(const PickedValues& picked, const ChunkDictionary& dictionary) && {
    page_.size = picked.valid.size();
    count_ = picked.count;
    if (count_ > 0 && count_ < page_.size) {
      auto* valid = claim_.Reserve<uint8_t>(&page_.validity, page_.size);
      std::ranges::copy(picked.valid, valid);
      valid_ = valid;
    }
    const bool coded = !picked.codes.empty();
    const std::string codes = coded ? EncodePickedCodes(picked.codes) : "";
    const std::string_view padded = coded ? codes : picked.plain;
    DecodeAny(coded ? Encoding::kRleDictionary : Encoding::kPlain,
              padded.substr(0, padded.size() - Buffer::kPaddingBytes), dictionary);
    return std::move(page_);
  }

 private:
  size_t SizeOf(const StoredValues& values, size_t i) const {
    return values.offsets != nullptr ? values.offsets[i + 1] - values.offsets[i]
                                     : leaf_.width_bytes;
  }

  void AddUnfit(uint32_t slot) {
    std::vector<uint32_t>& unfit = page_.unfit;
    if (unfit.size() == unfit.capacity()) claim_.Add(unfit.size() * sizeof(slot));
    unfit.push_back(slot);
  }

  void DecodeAny(Encoding encoding, std::string_view values, const ChunkDictionary& dictionary) {
    if (count_ == 0) {
      if (dictionary.values) DecodeCodes({}, dictionary);
    } else if (IsDictionaryEncoding(encoding)) {
      if (!dictionary.values) ThrowCorrupt("a page needs a dictionary that is missing");
      DecodeCodes(values, dictionary);
    } else {
      DecodeValues(encoding, values);
    }
  }

  // The body after its first `plain_bytes`, which are never compressed.
  std::string_view Uncompress(const StoredPage& stored, size_t plain_bytes) {
    const std::string_view input = stored.body.substr(plain_bytes);
    if (format_.codec == Codec::kUncompressed || input.empty()) return input;
    const int64_t size_bytes = stored.header.uncompressed_page_size - int64_t(plain_bytes);
    if (size_bytes < 0) ThrowCorrupt("a page has an invalid size");
    if (std::cmp_greater(size_bytes, MaxDecompressedBytes(format_.codec, input.size()))) {
      ThrowCorrupt(Cat("a page of ", input.size(), " bytes cannot decompress to ", size_bytes));
    }
    char* out = claim_.Reserve<char>(&scratch_->uncompressed, size_bytes);
    Decompress(format_.codec, input, {out, static_cast<size_t>(size_bytes)});
    return {out, static_cast<size_t>(size_bytes)};
  }

  // At least the first count_ of a dictionary's `size` entries, which are guessed to be about
  // equally long.
  std::string_view UncompressEntries(const StoredPage& stored, uint32_t size) {
    const int64_t all_bytes = stored.header.uncompressed_page_size;
    if (format_.codec != Codec::kUncompressed && all_bytes >= kMinPartialBytes &&
        all_bytes <= kMaxPartialBytes && count_ < size / 8 * 7) {
      const size_t guess_bytes = all_bytes * count_ / size + all_bytes / 32;
      char* out = scratch_->uncompressed.Reserve<char>(guess_bytes);
      if (DecompressStart(format_.codec, stored.body, {out, guess_bytes}) &&
          HoldsPlain(leaf_, {out, guess_bytes}, count_)) {
        return {out, guess_bytes};
      }
    }
    return Uncompress(stored, 0);
  }

  EncodedLevels TakeV1Levels(ByteReader& in, Encoding encoding, uint8_t max_level) const {
    if (max_level == 0) return {};
    if (encoding == Encoding::kRle) return {encoding, in.Take(in.Read<uint32_t>())};
    if (encoding != Encoding::kBitPacked) ThrowCorrupt("levels have an invalid encoding");
    return {encoding, in.Take((uint64_t{page_.size} * BitWidth(max_level) + 7) / 8)};
  }

  // Returns the encoded values.
  std::string_view DecodeLevels(const StoredPage& stored) {
    const auto& v1 = stored.header.data_page_header;
    const auto& v2 = stored.header.data_page_header_v2;
    if (stored.header.type == PageType::kDataPage && v1) {
      ByteReader in(Uncompress(stored, 0));
      SetRepetition(TakeV1Levels(in, v1->repetition_level_encoding, leaf_.max_repetition));
      SetDefinition(TakeV1Levels(in, v1->definition_level_encoding, leaf_.max_definition));
      return in.rest();
    }
    if (!v2) ThrowCorrupt("a data page lacks its header");
    ByteReader in(stored.body);
    SetRepetition({Encoding::kRle, in.Take(v2->repetition_levels_byte_length)});
    SetDefinition({Encoding::kRle, in.Take(v2->definition_levels_byte_length)});
    if (!v2->is_compressed.value_or(true) || count_ == 0) return in.rest();
    return Uncompress(stored, stored.body.size() - in.rest().size());
  }

  uint8_t* ExpandLevels(const EncodedLevels& levels, uint8_t max_level, Buffer* buffer) {
    auto* out = claim_.Reserve<uint8_t>(buffer, page_.size);
    const int bit_width = BitWidth(max_level);
    if (levels.encoding == Encoding::kRle) {
      DecodeRle(levels.bytes, bit_width, page_.size, out);
    } else {
      DecodeBitPackedLevels(levels.bytes, bit_width, page_.size, out);
    }
    if (max_level > 1 && FindRange<uint8_t>(out, page_.size).max > max_level) {
      ThrowCorrupt("a level exceeds its maximum");
    }
    return out;
  }

  void SetRepetition(const EncodedLevels& encoded) {
    if (leaf_.max_repetition == 0) return;
    const uint8_t* levels = ExpandLevels(encoded, leaf_.max_repetition, &page_.repetition_levels);
    const size_t num_rows = std::count(levels, levels + page_.size, 0);
    claim_.Add(num_rows * sizeof(uint32_t));
    page_.row_starts.reserve(num_rows);
    for (uint32_t i = 0; i < page_.size; ++i) {
      if (levels[i] == 0) page_.row_starts.push_back(i);
    }
  }

  // Sets count_ and valid_.
  void SetDefinition(const EncodedLevels& encoded) {
    const uint8_t max_level = leaf_.max_definition;
    const uint32_t size = count_ = page_.size;
    if (max_level == 0) return;
    if (!format_.keep_levels && encoded.encoding == Encoding::kRle) {
      const std::optional<uint32_t> level = SingleRun(encoded.bytes, BitWidth(max_level), size);
      if (level && *level <= max_level) {
        count_ = *level == max_level ? size : 0;
        return;
      }
    }
    Buffer* kept = format_.keep_levels ? &page_.definition_levels : &scratch_->levels;
    const uint8_t* __restrict levels = ExpandLevels(encoded, max_level, kept);
    uint32_t count = 0;
    for (size_t i = 0; i < size; ++i) count += levels[i] == max_level ? 1 : 0;
    count_ = count;
    if (count == size || count == 0) return;
    auto* __restrict valid = claim_.Reserve<uint8_t>(&page_.validity, size);
    for (size_t i = 0; i < size; ++i) valid[i] = levels[i] == max_level ? 1 : 0;
    valid_ = valid;
  }

  // Fills the page's slots, given a function that writes the values that are not NULL.
  template <typename T, typename Function>
  void FillSlots(T null, const Function& write_dense) {
    T* slots = claim_.Reserve<T>(&page_.slots, page_.size);
    T* dense = valid_ != nullptr ? claim_.Reserve<T>(&scratch_->dense, count_) : slots;
    write_dense(dense);
    if (valid_ != nullptr) Spread(dense, valid_, page_.size, null, slots);
  }

  void DecodeCodes(std::string_view bytes, const ChunkDictionary& dictionary) {
    const uint32_t null_code = dictionary.size;
    if (count_ < page_.size && dictionary.values->entries.size == null_code) {
      ThrowCorrupt("a page has NULLs that the statistics deny");
    }
    page_.form = Form::kCodes;
    if (count_ == 0) {
      page_.base = null_code;
      return;
    }
    ByteReader in(bytes);
    const int bit_width = ReadCodeWidth(in);
    const uint64_t widest = (uint64_t{1} << bit_width) - 1;
    int64_t largest = 0;
    if (const auto only = SingleRun(in.rest(), bit_width, count_); only && valid_ == nullptr) {
      largest = page_.base = *only;
    } else {
      page_.width_bytes = WidthFor(std::max<uint64_t>(widest, valid_ != nullptr ? null_code : 1));
      DispatchWidth(page_.width_bytes, [&]<typename T>(T) {
        FillSlots(static_cast<T>(null_code), [&](T* codes) {
          DecodeRle(in.rest(), bit_width, count_, codes);
          if (widest >= dictionary.size) largest = FindRange<T>(codes, count_).max;
        });
      });
    }
    if (largest >= dictionary.size) ThrowCorrupt("a dictionary code is out of range");
    page_.validity = Buffer();
    for (uint32_t i = 0; !dictionary.unfit.empty() && i < page_.size; ++i) {
      if (std::binary_search(dictionary.unfit.begin(), dictionary.unfit.end(),
                             page_.IntegerAt(i))) {
        AddUnfit(i);
      }
    }
  }

  // The first count_ values, in the scratch or in `bytes`.
  StoredValues DecodeStored(Encoding encoding, std::string_view bytes) {
    StoredValues values{.count = count_};
    if (leaf_.physical == PhysicalType::kByteArray) {
      DecodeByteArrays(encoding, bytes, count_, &scratch_->offsets, &scratch_->stored, claim_);
      values.data = scratch_->stored.data<char>();
      values.offsets = scratch_->offsets.data<uint32_t>();
    } else {
      values.data = DecodeFixed(encoding, leaf_.physical, leaf_.width_bytes, bytes, count_,
                                &scratch_->stored, claim_);
    }
    return values;
  }

  void DecodeValues(Encoding encoding, std::string_view bytes) {
    const Converter& converter = *format_.converter;
    if (converter.kind() == Kind::kBytes) return DecodeStrings(encoding, bytes);
    const StoredValues values = DecodeStored(encoding, bytes);
    page_.form = Form::kPlain;
    if (converter.kind() == Kind::kInt64) {
      SetIntegers(values);
    } else if (converter.kind() == Kind::kInt128) {
      FillSlots(Int128{0}, [&](Int128* dense) {
        converter.Convert(values, dense);
        SetAsideUnfit(dense);
      });
    } else {
      FillSlots(0.0, [&](double* dense) { converter.Convert(values, dense); });
    }
  }

  void SetIntegers(const StoredValues& values) {
    const Converter& converter = *format_.converter;
    if (converter.unscaled()) {
      using enum Converter::Source;
      if (converter.source() == kInt32 && TryNarrow<int32_t>(values.data)) return;
      if (converter.source() == kInt64 && TryNarrow<int64_t>(values.data)) return;
    }
    auto* integers = claim_.Reserve<int64_t>(&scratch_->converted, count_);
    converter.Convert(values, integers);
    if (TryNarrow<int64_t>(integers)) return;
    SetAsideUnfit(integers);
    TryNarrow<int64_t>(integers);
  }

  // False if a value does not fit the wanted type.
  template <typename T>
  bool TryNarrow(const void* values) {
    const IntegerRange range = FindRange<T>(values, count_);
    if (!format_.converter->Fits(range.min) || !format_.converter->Fits(range.max)) return false;
    const uint8_t width_bytes = WidthFor(uint64_t(range.max) - uint64_t(range.min));
    if (width_bytes == sizeof(int64_t)) {
      FillSlots(int64_t{0},
                [&](int64_t* dense) { std::memcpy(dense, values, count_ * sizeof(int64_t)); });
      return true;
    }
    page_.form = Form::kNarrowed;
    page_.base = range.min;
    page_.width_bytes = width_bytes;
    if (width_bytes == 0) return true;
    DispatchWidth(width_bytes, [&]<typename Slot>(Slot zero) {
      FillSlots(zero, [&](Slot* dense) {
        NarrowIntegers(values, count_, static_cast<T>(range.min), width_bytes, dense);
      });
    });
    return true;
  }

  // Such a value is an error only for a query that uses it.
  template <typename T>
  void SetAsideUnfit(T* dense) {
    for (uint32_t slot = 0; slot < page_.size; ++slot) {
      if (valid_ != nullptr && valid_[slot] == 0) continue;
      if (!format_.converter->Fits(*dense)) {
        AddUnfit(slot);
        *dense = 0;
      }
      ++dense;
    }
  }

  void DecodeStrings(Encoding encoding, std::string_view bytes) {
    page_.form = Form::kBytes;
    Buffer* offsets = valid_ != nullptr ? &scratch_->offsets : &page_.slots;
    if (leaf_.physical == PhysicalType::kByteArray) {
      DecodeByteArrays(encoding, bytes, count_, offsets, &page_.bytes, claim_);
    } else {
      const size_t width = leaf_.width_bytes;
      const char* data =
          DecodeFixed(encoding, leaf_.physical, width, bytes, count_, &scratch_->stored, claim_);
      std::memcpy(claim_.Reserve<char>(&page_.bytes, count_ * width), data, count_ * width);
      auto* bounds = claim_.Reserve<uint32_t>(offsets, count_ + 1);
      for (size_t i = 0, count = count_; i <= count; ++i) bounds[i] = i * width;
    }
    if (format_.converter->makes_text()) ReplaceByText(offsets->data<uint32_t>());
    if (valid_ == nullptr) return;
    const uint32_t* dense = offsets->data<uint32_t>();
    auto* bounds = claim_.Reserve<uint32_t>(&page_.slots, page_.size + 1);
    bounds[0] = 0;
    for (size_t i = 0, size = page_.size; i < size; ++i) bounds[i + 1] = *(dense += valid_[i]);
  }

  void ReplaceByText(uint32_t* bounds) {
    MemoryClaim text_claim(format_.account);
    std::string text;
    uint32_t begin = 0;
    for (uint32_t i = 1; i <= count_; ++i) {
      format_.converter->AppendText({page_.bytes.data<char>() + begin, bounds[i] - begin}, text);
      if (text.size() > kMaxPageBytes) ThrowLimitExceeded("bytes in a page", kMaxPageBytes);
      text_claim.Cover(2 * text.size());  // It is copied as it grows.
      if (i % kBatchRows == 0) CheckCancel();
      begin = std::exchange(bounds[i], text.size());
    }
    text.copy(claim_.Reserve<char>(&page_.bytes, text.size()), text.size());
  }

  const PageFormat& format_;
  const Leaf& leaf_;
  MemoryClaim claim_;
  ScratchLease scratch_;
  Page page_;
  uint32_t count_ = 0;              // The values that are not NULL.
  const uint8_t* valid_ = nullptr;  // Null if all slots are valid, or none is.
};

}  // namespace

bool IsDictionaryEncoding(Encoding encoding) {
  return encoding == Encoding::kPlainDictionary || encoding == Encoding::kRleDictionary;
}

uint32_t SlotCount(const PageHeader& header) {
  if (header.type == PageType::kDataPage && header.data_page_header) {
    return CheckedCount(header.data_page_header->num_values);
  }
  if (header.type == PageType::kDataPageV2 && header.data_page_header_v2) {
    return CheckedCount(header.data_page_header_v2->num_values);
  }
  ThrowCorrupt("a data page lacks its header");
}

Encoding ValueEncoding(const PageHeader& header) {
  if (header.type == PageType::kDataPage && header.data_page_header) {
    return header.data_page_header->encoding;
  }
  if (!header.data_page_header_v2) ThrowCorrupt("a data page lacks its header");
  return header.data_page_header_v2->encoding;
}

ChunkDictionary DecodeDictionary(const PageFormat& format, const StoredPage& stored,
                                 bool add_null) {
  const uint32_t size = EntryCount(stored.header);
  Page page = Decoder(format).DecodeDictionary(stored, size);
  MemoryClaim claim(format.account);
  claim.Add(page.memory_bytes());

  auto dictionary = std::make_shared<Dictionary>();
  Vector& entries = dictionary->entries;
  DispatchKind(format.converter->kind(), [&]<typename T>(T) {
    claim.Add(size * (sizeof(T) + 1));
    T* values = entries.MakeFlat<T>(size + (add_null ? 1 : 0));
    CopyValues({.page = &page, .count = size}, values);
    if (!add_null) return;
    const Page nulls;
    CopyValues({.page = &nulls, .count = 1}, values + size);
    if constexpr (KindOf<T>() == Kind::kBytes) {
      if (size > 0) values[size] = values[size - 1].substr(values[size - 1].size());
    }
  });
  entries.adjacent = entries.kind == Kind::kBytes;
  if (add_null) *std::fill_n(entries.MakeValid(), size, 1) = 0;
  const size_t memory_bytes = sizeof(Dictionary) + page.bytes.capacity_bytes() +
                              entries.value_buffer.capacity_bytes() +
                              entries.valid_buffer.capacity_bytes();
  dictionary->storage = std::make_shared<Buffer>(std::move(page.bytes));
  return {std::move(dictionary), size, std::move(page.unfit), memory_bytes};
}

Page DecodePage(const PageFormat& format, const StoredPage& stored,
                const ChunkDictionary& dictionary) {
  return Decoder(format).DecodeData(stored, dictionary);
}

PickedValues PickSlots(const PageFormat& format, const StoredPage& stored, uint32_t num_slots,
                       std::span<const uint32_t> slots) {
  if (SlotCount(stored.header) != num_slots) {
    ThrowCorrupt("a page does not hold the rows that the offset index gives it");
  }
  return Decoder(format).Pick(stored, slots);
}

bool ResolveCodes(const PageFormat& format, const StoredPage& stored,
                  std::span<PickedValues> picks) {
  return Decoder(format).Resolve(stored, EntryCount(stored.header), picks);
}

Page DecodePicked(const PageFormat& format, const PickedValues& picked,
                  const ChunkDictionary& dictionary) {
  return Decoder(format).DecodePicked(picked, dictionary);
}

}  // namespace carbonlake::parquet
