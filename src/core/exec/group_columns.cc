#include "core/exec/group_columns.h"

#include <cmath>

namespace carbonlake::exec {
namespace {

template <typename T>
double ToDouble(T value) {
  return static_cast<double>(value);
}

// A binary sum: 128 bits, and a word above them.
double ToDouble(std::string_view bytes) {
  const auto low = LoadUnaligned<Int128>(bytes.data());
  const int64_t wraps = LoadUnaligned<int64_t>(bytes.data() + sizeof(low)) + (low < 0 ? 1 : 0);
  return static_cast<double>(low) + static_cast<double>(wraps) * 0x1p128;
}

class GroupReader final : public ColumnReader {
 public:
  GroupReader(const OutputColumn& column, const GroupTable& table, std::span<const uint32_t> groups)
      : column_(column), table_(table), groups_(groups) {}

  void Read(const Selection& rows, Vector* out) override {
    uint32_t* chosen = chosen_.data();
    for (uint32_t i = 0; i < rows.size; ++i) chosen[i] = groups_[rows.row(i)];
    if (column_.estimate) return Estimate({chosen, rows.size}, out);
    table_.Output(column_.output, {chosen, rows.size}, out);
  }

 private:
  void Estimate(std::span<const uint32_t> groups, Vector* out) {
    table_.Output(column_.output, groups, &sums_);
    const bool divide = column_.divisor >= 0;
    if (divide) table_.Output(column_.divisor, groups, &counts_);
    const double unit = std::pow(10.0, column_.scale);
    double* results = out->MakeFlat<double>(sums_.size);
    uint8_t* valid = out->MakeValid();
    DispatchKind(sums_.kind, [&]<typename T>(T) {
      for (uint32_t i = 0; i < sums_.size; ++i) {
        const double count = divide ? ToDouble(counts_.data<int64_t>()[i]) : 1;
        valid[i] = sums_.IsValid(i);
        results[i] = valid[i] != 0 ? ToDouble(sums_.data<T>()[i]) / (unit * count) : 0;
      }
    });
  }

  const OutputColumn column_;
  const GroupTable& table_;
  const std::span<const uint32_t> groups_;
  Positions chosen_;
  Vector sums_;
  Vector counts_;
};

}  // namespace

GroupColumns::GroupColumns(const AggregateSpec& spec, const GroupTable& table,
                           std::span<const uint32_t> groups) {
  for (const OutputColumn& column : spec.group_columns) {
    readers_.push_back(std::make_unique<GroupReader>(column, table, groups));
  }
}

}  // namespace carbonlake::exec
