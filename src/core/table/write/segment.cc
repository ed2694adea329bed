#include "core/table/write/segment.h"

#include <algorithm>
#include <iterator>

namespace carbonlake {
namespace {

using Streams = std::vector<std::unique_ptr<RecordStream>>;

constexpr size_t kMinReadBytes = size_t{16} << 10;
constexpr size_t kMaxReadBytes = size_t{256} << 10;

size_t ReadBytes(size_t num_streams) {
  return std::clamp(MergeBufferBytes() / num_streams, kMinReadBytes, kMaxReadBytes);
}

// Merges groups of neighbours into a new temporary file, which leaves fewer streams.
Streams MergeGroups(const WritePlan& plan, Streams inputs, size_t group_size) {
  const auto file = std::make_shared<SpillFile>();
  const size_t num_groups = (inputs.size() + group_size - 1) / group_size;
  Streams outputs;
  for (size_t first = 0; first < inputs.size(); first += group_size) {
    const auto group = std::make_move_iterator(inputs.begin()) + first;
    const std::unique_ptr<RecordStream> merged =
        Merge(plan, Streams(group, group + std::min(group_size, inputs.size() - first)));
    ExtentWriter writer(file);
    while (const char* record = merged->Next()) writer.Append(record);
    outputs.push_back(StreamExtent(writer.Finish(), ReadBytes(num_groups)));
  }
  return outputs;
}

}  // namespace

void WriteSegments(const WritePlan& plan, std::span<const Segment> segments,
                   const ArrivalSet& discarded, DataFileWriter* out) {
  const SortScope scope = plan.options.sort_scope;
  const size_t read_bytes = ReadBytes(scope == SortScope::kGlobal ? segments.size() : 1);
  Streams streams;
  for (const Segment& segment : segments) {
    const uint64_t num_discarded = discarded.Count(segment.arrivals());
    if (num_discarded == segment.arrivals().size()) continue;
    std::unique_ptr<RecordStream> stream = segment.buffer
                                               ? StreamBuffer(segment.buffer)
                                               : StreamExtent(segment.run->records(), read_bytes);
    streams.push_back(num_discarded > 0 ? StreamWithout(std::move(stream), &discarded)
                                        : std::move(stream));
  }

  if (scope == SortScope::kNone) {
    out->Write(Concatenate(std::move(streams)).get());
  } else if (scope == SortScope::kLocal) {
    for (const std::unique_ptr<RecordStream>& stream : streams) out->Write(stream.get());
  } else {
    const size_t max_streams = MergeBufferBytes() / kMinReadBytes;
    while (streams.size() > max_streams)
      streams = MergeGroups(plan, std::move(streams), max_streams);
    out->Write(Merge(plan, std::move(streams)).get());
  }
}

}  // namespace carbonlake
