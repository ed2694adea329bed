// The target for CSV text.
#include "core/base/buffer.h"
#include "core/table/load/csv_batch.h"
#include "fuzz/targets.h"

namespace carbonlake::fuzz {
namespace {

CsvOptions ChooseOptions(size_t bits) {
  CsvOptions options;
  options.columns = {{.name = "a", .kind = TextKind::kNumber, .type = Type::Decimal(30, 2)},
                     {.name = "b", .kind = TextKind::kDates, .type = Type::Of(TypeId::kDate)},
                     {.name = "c", .type = Type::Of(TypeId::kString)},
                     {.name = "d", .kind = TextKind::kNumber, .type = Type::Of(TypeId::kInt64)},
                     {.name = "e", .kind = TextKind::kNumber, .type = Type::Of(TypeId::kDouble)},
                     {.name = "f", .kind = TextKind::kDates, .type = Type::Of(TypeId::kTimestamp)}};
  options.zone_offset_seconds = 3600;
  if ((bits & 1) != 0) options.numbers = {true, " "};
  if ((bits & 2) != 0) options.escape = '\\';
  if ((bits & 4) != 0) options.date_format = DateFormat::Parse("DD.MM.YYYY");
  return options;
}

}  // namespace

void Csv(std::string_view bytes) {
  const CsvOptions options = ChooseOptions(bytes.size());
  const std::string padded = Cat(bytes, std::string(Buffer::kPaddingBytes, '7'));
  const std::string_view text(padded.data(), bytes.size());
  const CsvLayout layout = RecognizeLayout(text, options);
  CsvBatch batch;
  batch.Parse(text.substr(layout.data_offset_bytes), layout, options);
  for (const CsvBatch::Row& row : batch.rows()) {
    if (row.fault != CsvFault::kNone) DescribeFault(row.fault, row.text, row.faulty_field, layout);
  }
}

}  // namespace carbonlake::fuzz
