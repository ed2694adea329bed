#include "core/parquet/write/chunk_encoder.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/parquet/codec.h"
#include "core/parquet/limits.h"
#include "core/parquet/write/dictionary_builder.h"
#include "core/parquet/write/encoders.h"

namespace carbonlake::parquet {
namespace {

// Choices are made by trying the alternatives on this many pages.
constexpr size_t kSamplePages = 2;

// Every scan pays to decompress, so a codec must bring a chunk down to this share of its size.
constexpr double kMaxCompressedShare = 0.875;

// Each page also costs the codec some microseconds, however small it is. So a saving of less than a
// bit for each value must be this much greater a share.
constexpr double kMaxSmallCompressedShare = 0.5;

// As fast as level 1 on pages, and a tenth smaller on text. Level 3 is slower and no smaller.
constexpr int kZstdLevel = 2;

// Pages with values, spread evenly; or the first page if all are NULL.
std::vector<size_t> SamplePages(std::span<const LeafPage> pages) {
  std::vector<size_t> filled;
  for (size_t i = 0; i < pages.size(); ++i) {
    if (pages[i].num_values > 0) filled.push_back(i);
  }
  if (filled.empty()) return {0};
  if (filled.size() <= kSamplePages) return filled;
  std::vector<size_t> sample(kSamplePages);
  for (size_t i = 0; i < kSamplePages; ++i) {
    sample[i] = filled[(2 * i + 1) * filled.size() / (2 * kSamplePages)];
  }
  return sample;
}

struct Candidate {
  Encoding encoding;
  double handicap;  // Multiplies its size, for being slower to decode.
};

// The encodings without a dictionary that every engine reads in v1 pages.
std::vector<Candidate> DirectCandidates(PhysicalType type) {
  std::vector<Candidate> candidates = {{Encoding::kPlain, 1}};
  if (type == PhysicalType::kInt32 || type == PhysicalType::kInt64) {
    candidates.push_back({Encoding::kDeltaBinaryPacked, 1.15});
  } else if (type == PhysicalType::kByteArray) {
    candidates.push_back({Encoding::kDeltaLengthByteArray, 1.01});
    candidates.push_back({Encoding::kDeltaByteArray, 2});
  }
  return candidates;
}

// A chunk's pages before compression.
struct RawChunk {
  Encoding encoding = Encoding::kPlain;
  size_t dictionary_entries = 0;
  std::string dictionary;
  std::vector<std::string> pages;
  std::vector<Summary> summaries;
};

template <typename T>
class ValueEncoder {
 public:
  ValueEncoder(const WrittenLeaf& leaf, std::span<const LeafPage> pages,
               std::span<const size_t> sample)
      : leaf_(leaf), pages_(pages), sample_(sample) {
    for (const LeafPage& page : pages) {
      first_values_.push_back(num_values_);
      num_values_ += page.num_values;
    }
  }

  RawChunk Encode() {
    if (num_values_ > 0 && leaf_.physical != PhysicalType::kBoolean) ChooseEncoding();
    for (size_t page = 0; page < pages_.size(); ++page) {
      CheckCancel();
      chunk_.pages.push_back(EncodePage(page));
      chunk_.summaries.push_back(Summarize(page));
    }
    return std::move(chunk_);
  }

 private:
  void ChooseEncoding() {
    const double direct_bytes = ChooseDirectEncoding();
    std::optional<WrittenDictionary<T>> dictionary = BuildDictionary<T>(pages_, num_values_);
    if (!dictionary) return;
    dictionary_ = std::move(*dictionary);
    const std::span<const T> entries = dictionary_.entries;
    std::string entry_bytes;
    EncodeValues(leaf_, Encoding::kPlain, entries, &entry_bytes);

    const bool repetitive = IsRepetitive(entries.size(), num_values_);
    const double allowed_bytes =
        repetitive ? direct_bytes * 1.5 + static_cast<double>(num_values_) / 4 : direct_bytes;
    const double bytes = EstimateBytes(Encoding::kRleDictionary);
    if (bytes + static_cast<double>(entry_bytes.size()) > allowed_bytes) return;
    chunk_.encoding = Encoding::kRleDictionary;
    chunk_.dictionary_entries = entries.size();
    chunk_.dictionary = std::move(entry_bytes);
  }

  // Returns the estimated size, with its handicap.
  double ChooseDirectEncoding() {
    double best_bytes = INFINITY;
    for (const Candidate& candidate : DirectCandidates(leaf_.physical)) {
      const double bytes = EstimateBytes(candidate.encoding) * candidate.handicap;
      if (bytes < best_bytes) {
        best_bytes = bytes;
        chunk_.encoding = candidate.encoding;
      }
    }
    return best_bytes;
  }

  double EstimateBytes(Encoding encoding) const {
    size_t size_bytes = 0;
    size_t num_values = 0;
    std::string trial;
    for (const size_t page : sample_) {
      CheckCancel();
      trial.clear();
      AppendValues(page, encoding, &trial);
      size_bytes += trial.size();
      num_values += pages_[page].num_values;
    }
    return static_cast<double>(size_bytes) / static_cast<double>(num_values) *
           static_cast<double>(num_values_);
  }

  std::span<const uint32_t> Codes(size_t page) const {
    return {dictionary_.codes.template data<uint32_t>() + first_values_[page],
            pages_[page].num_values};
  }

  void AppendValues(size_t page, Encoding encoding, std::string* out) const {
    if (encoding == Encoding::kRleDictionary) {
      EncodeCodes(Codes(page), out);
    } else {
      EncodeValues(leaf_, encoding, pages_[page].template values<T>(), out);
    }
  }

  std::string EncodePage(size_t index) const {
    const LeafPage& page = pages_[index];
    std::string out;
    if (leaf_.max_repetition > 0) {
      EncodeLevels(page.repetitions, page.num_levels, leaf_.max_repetition, &out);
    }
    if (leaf_.max_definition > 0) {
      EncodeLevels(page.definitions, page.num_levels, leaf_.max_definition, &out);
    }
    AppendValues(index, chunk_.encoding, &out);
    return out;
  }

  Summary Summarize(size_t index) const {
    const LeafPage& page = pages_[index];
    Summary summary;
    summary.AddNulls(page.num_levels - page.num_values);
    // Codes are quicker to compare, but would not count NaNs.
    if (KindOf<T>() == Kind::kDouble || dictionary_.entries.empty() || page.num_values == 0) {
      summary.AddValues(page.values<T>());
      return summary;
    }
    uint32_t min = UINT32_MAX;
    uint32_t max = 0;
    for (const uint32_t code : Codes(index)) {
      min = std::min(min, code);
      max = std::max(max, code);
    }
    const std::array<T, 2> ends = {dictionary_.entries[min], dictionary_.entries[max]};
    summary.AddValues(std::span<const T>(ends));
    return summary;
  }

  const WrittenLeaf& leaf_;
  const std::span<const LeafPage> pages_;
  const std::span<const size_t> sample_;
  std::vector<size_t> first_values_;  // Of each page.
  size_t num_values_ = 0;
  WrittenDictionary<T> dictionary_;
  RawChunk chunk_;
};

[[noreturn]] void RefusePage(const ColumnMetadata& column, size_t limit, std::string_view unit) {
  throw Error(ErrorCode::kLimitExceeded,
              Cat("cannot write column \"", column.path_in_schema[0], "\": more than ", limit, ' ',
                  unit, " in a page"),
              "", "A lower blocklet_rows puts fewer rows in a page.");
}

// Compresses pages and gives them headers, keeping the totals in `metadata`.
class PageSealer {
 public:
  PageSealer(Codec codec, ColumnMetadata* metadata) : metadata_(*metadata) {
    metadata_.codec = codec;
  }

  // Tries the codec on the dictionary and the sample, and gives it up unless it pays.
  void Decide(const RawChunk& chunk, std::span<const size_t> sample) {
    if (metadata_.codec == Codec::kUncompressed) return;
    double raw_bytes = 0;
    double compressed_bytes = 0;
    const auto attempt = [&](const std::string& body, double weight, auto compress) {
      CheckCancel();
      trials_.emplace_back(&body, compress(metadata_.codec, body, &scratch_, kZstdLevel));
      raw_bytes += static_cast<double>(body.size()) * weight;
      compressed_bytes += static_cast<double>(trials_.back().second.size()) * weight;
    };
    // A lookup needs a dictionary only as far as its entry.
    if (chunk.dictionary_entries > 0) attempt(chunk.dictionary, 1, CompressInBlocks);
    size_t all_bytes = 0;
    size_t sample_bytes = 0;
    for (const std::string& body : chunk.pages) all_bytes += body.size();
    for (const size_t page : sample) sample_bytes += chunk.pages[page].size();
    for (const size_t page : sample) {
      attempt(chunk.pages[page], static_cast<double>(all_bytes) / static_cast<double>(sample_bytes),
              Compress);
    }
    const bool saves_little =
        (raw_bytes - compressed_bytes) * 8 < static_cast<double>(metadata_.num_values);
    if (compressed_bytes >
        raw_bytes * (saves_little ? kMaxSmallCompressedShare : kMaxCompressedShare)) {
      metadata_.codec = Codec::kUncompressed;
    }
  }

  // Takes the contents of `body`.
  EncodedPage Seal(PageHeader header, std::string* body) {
    CheckCancel();
    const size_t raw_bytes = body->size();
    EncodedPage page{.body = Compressed(body)};
    if (std::max(raw_bytes, page.body.size()) > kMaxBodyBytes) {
      RefusePage(metadata_, kMaxBodyBytes, "bytes");
    }
    header.uncompressed_page_size = static_cast<int32_t>(raw_bytes);
    header.compressed_page_size = static_cast<int32_t>(page.body.size());
    header.crc = static_cast<int32_t>(Crc32(page.body));
    Serialize(header, &page.header);
    metadata_.total_uncompressed_size += static_cast<int64_t>(page.header.size() + raw_bytes);
    metadata_.total_compressed_size += static_cast<int64_t>(page.header.size() + page.body.size());
    return page;
  }

 private:
  static constexpr size_t kMaxBodyBytes = kMaxPageBytes - 1024;  // Leaves room for the header.

  std::string Compressed(std::string* body) {
    std::string raw = std::move(*body);
    if (metadata_.codec == Codec::kUncompressed) return raw;
    for (auto& [source, compressed] : trials_) {
      if (source == body) return std::move(compressed);
    }
    return std::string(Compress(metadata_.codec, raw, &scratch_, kZstdLevel));
  }

  ColumnMetadata& metadata_;
  Buffer scratch_;
  std::vector<std::pair<const std::string*, std::string>> trials_;
};

void ListEncodings(const RawChunk& chunk, ColumnMetadata* metadata) {
  if (chunk.dictionary_entries > 0) {
    metadata->encodings.push_back(Encoding::kPlain);
    metadata->encoding_stats.push_back({PageType::kDictionaryPage, Encoding::kPlain, 1});
  }
  metadata->encodings.push_back(Encoding::kRle);
  metadata->encodings.push_back(chunk.encoding);
  metadata->encoding_stats.push_back(
      {PageType::kDataPage, chunk.encoding, static_cast<int32_t>(chunk.pages.size())});
}

}  // namespace

EncodedChunk EncodeChunk(const WrittenLeaf& leaf, std::span<const LeafPage> pages, Codec codec) {
  const std::vector<size_t> sample = SamplePages(pages);
  RawChunk raw = DispatchKind(leaf.type.kind(), [&]<typename T>(T) {
    return ValueEncoder<T>(leaf, pages, sample).Encode();
  });

  EncodedChunk chunk;
  chunk.metadata.type = leaf.physical;
  chunk.metadata.path_in_schema = leaf.path_in_schema;
  for (const LeafPage& page : pages) chunk.metadata.num_values += page.num_levels;
  ListEncodings(raw, &chunk.metadata);
  PageSealer sealer(codec, &chunk.metadata);
  sealer.Decide(raw, sample);
  if (raw.dictionary_entries > 0) {
    const DictionaryPageHeader header{.num_values = static_cast<int32_t>(raw.dictionary_entries)};
    chunk.dictionary_page = sealer.Seal(
        {.type = PageType::kDictionaryPage, .dictionary_page_header = header}, &raw.dictionary);
  }
  for (size_t i = 0; i < pages.size(); ++i) {
    if (pages[i].num_levels > kMaxPageValues) RefusePage(chunk.metadata, kMaxPageValues, "values");
    const DataPageHeader header{static_cast<int32_t>(pages[i].num_levels), raw.encoding};
    chunk.data_pages.push_back(sealer.Seal({.data_page_header = header}, &raw.pages[i]));
    chunk.summary.Merge(raw.summaries[i]);
  }
  chunk.metadata.statistics = chunk.summary.ToStatistics(leaf);
  if (const std::optional<ColumnIndex> index = MakeColumnIndex(leaf, raw.summaries)) {
    Serialize(*index, &chunk.column_index);
  }
  return chunk;
}

}  // namespace carbonlake::parquet
