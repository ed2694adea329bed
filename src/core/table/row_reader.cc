#include "core/table/row_reader.h"

#include <numeric>

#include "core/base/threads.h"
#include "core/exec/row_query.h"

namespace carbonlake {
namespace {

Cell CellAt(const Vector& flat, uint32_t row) {
  Cell cell{};
  cell.is_null = !flat.IsValid(row);
  if (flat.kind == Kind::kInt64) {
    cell.int64 = flat.data<int64_t>()[row];
  } else if (flat.kind == Kind::kInt128) {
    cell.int128 = flat.data<Int128>()[row];
  } else if (flat.kind == Kind::kDouble) {
    cell.real = flat.data<double>()[row];
  } else {
    const std::string_view bytes = flat.data<std::string_view>()[row];
    cell.bytes = {bytes.size(), bytes.data()};
  }
  return cell;
}

}  // namespace

void ForEachRow(const std::shared_ptr<const Snapshot>& snapshot,
                const std::vector<exec::ScanColumn>& columns,
                const std::function<void(int64_t, const Cell*)>& visit) {
  exec::ScanSpec scan{.source = Source{.schema = snapshot->schema(), .files = {snapshot}},
                      .columns = columns};
  scan.will_read.resize(columns.size());
  std::iota(scan.will_read.begin(), scan.will_read.end(), 0);
  const auto query = exec::MakeRowQuery(std::move(scan));
  const auto num_columns = static_cast<int>(columns.size());
  std::vector<Vector> scratch(columns.size());
  std::vector<const Vector*> values(columns.size());
  std::vector<Cell> cells(columns.size());
  while (const uint32_t num_rows = query->Next()) {
    CheckCancel();
    for (int i = 0; i < num_columns; ++i) values[i] = &Flatten(query->Output(i), &scratch[i]);
    const auto* ids = query->Output(num_columns).data<int64_t>();
    for (uint32_t row = 0; row < num_rows; ++row) {
      for (int i = 0; i < num_columns; ++i) cells[i] = CellAt(*values[i], row);
      visit(ids[row], cells.data());
    }
  }
}

void ForEachWholeRow(const std::shared_ptr<const Snapshot>& snapshot,
                     const std::function<void(int64_t, const Cell*)>& visit) {
  std::vector<exec::ScanColumn> columns;
  for (const Field& field : *snapshot->schema()) {
    columns.push_back({static_cast<int>(columns.size()), field.type});
  }
  ForEachRow(snapshot, columns, visit);
}

}  // namespace carbonlake
