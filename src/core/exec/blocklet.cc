#include "core/exec/blocklet.h"

namespace carbonlake::exec {
namespace {

class ConstantReader final : public ColumnReader {
 public:
  ConstantReader(const Value& value, Kind kind) : dictionary_(MakeConstant(value, kind)) {}

  void Read(const Selection& rows, Vector* out) override {
    std::fill_n(out->MakeCoded(rows.size, dictionary_), rows.size, 0);
  }

  std::shared_ptr<const Dictionary> CompleteDictionary() override { return dictionary_; }

 private:
  std::shared_ptr<const Dictionary> dictionary_;
};

}  // namespace

Blocklet::Blocklet(const ScanSpec& spec, BlockletRef ref)
    : spec_(spec),
      ref_(std::move(ref)),
      deleted_(ref_.file != nullptr ? ref_.file->deleted : ref_.memory->Deleted()),
      readers_(spec.columns.size()) {}

ColumnReader& Blocklet::reader(int column) {
  if (readers_[column] == nullptr) readers_[column] = Open(column);
  return *readers_[column];
}

std::unique_ptr<ColumnReader> Blocklet::Open(int column) {
  const auto& [field, type] = spec_.columns[column];
  if (ref_.memory != nullptr) return ref_.memory->Open(field);
  const auto& [stored, constant] = ref_.file->columns[column];
  if (stored == nullptr) return std::make_unique<ConstantReader>(constant, type.kind());
  return stored->Open(ref_.row_group, sparse_, &counters_.reads);
}

void Blocklet::RowIds(const Selection& rows, int64_t* out) const {
  if (ref_.memory != nullptr) {
    ref_.memory->RowIds(rows, out);
  } else {
    ref_.file->set->RowIds(ref_.file->number, ref_.base_row, rows, out);
  }
}

}  // namespace carbonlake::exec
