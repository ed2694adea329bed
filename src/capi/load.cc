#include "carbonlake/load.h"

#include "capi/bridge.h"
#include "core/table/load/csv_reader.h"
#include "core/table/load/load_files.h"

using namespace carbonlake;
using capi::Guard;

struct cl_load_files {
  std::shared_ptr<ObjectStore> store;
  LoadFiles found;
};

struct cl_csv {
  CsvReader reader;
};

namespace {

static_assert(static_cast<int>(LoadFormat::kParquet) == CL_LOAD_PARQUET);
static_assert(static_cast<int>(TextKind::kOther) == CL_TEXT_OTHER);

std::optional<bool> ImportChoice(cl_choice choice) {
  return choice == CL_AUTO ? std::nullopt : std::optional(choice == CL_YES);
}

CsvColumn ImportCsvColumn(const cl_csv_column& column) {
  return {
      .name = column.name,
      .generated = column.generated,
      .kind = static_cast<TextKind>(column.kind),
      .type = column.type != nullptr ? std::optional(capi::ImportType(*column.type)) : std::nullopt,
      .max_bytes = column.max_bytes,
      .fraction_digits = column.fraction_digits,
      .host_checks_null = column.checks_null};
}

CsvOptions ImportCsvOptions(const cl_csv_options& given) {
  const auto text = [](const char* maybe) { return maybe != nullptr ? maybe : ""; };
  CsvOptions options{.ascii_only = given.ascii_only,
                     .header = ImportChoice(given.header),
                     .trim = ImportChoice(given.trim),
                     .encoding = text(given.encoding),
                     .field_columns = {given.field_columns, given.field_columns + given.num_fields},
                     .quote = given.quote != 0 ? given.quote : CsvDialect::kNoQuote,
                     .escape = given.escape != 0 ? given.escape : CsvDialect::kNoQuote,
                     .skip_lines = given.skip_lines,
                     .quoted_nulls = given.quoted_nulls,
                     .keep_empty_rows = given.keep_empty_rows,
                     .ignore_extra_columns = given.ignore_extra_columns,
                     .numbers = {given.decimal_comma, text(given.thousands)}};
  options.null_texts.assign(given.null_texts, given.null_texts + given.num_null_texts);
  if (given.has_fixed_zone) options.zone_offset_seconds = given.zone_offset_seconds;
  if (given.delimiter != 0) options.delimiter = given.delimiter;
  if (given.date_format != nullptr) options.date_format = DateFormat::Parse(given.date_format);
  return options;
}

void ExportBadRow(const CsvReader& reader, cl_csv_step* step) {
  const CsvBatch::Row& row = reader.row();
  const CsvLayout& layout = reader.layout();
  const int place =
      row.faulty_field < layout.field_places.size() ? layout.field_places[row.faulty_field] : -1;
  step->event = CL_CSV_BAD_ROW;
  step->bad_column = place >= 0 ? layout.columns[place] : -1;
  step->can_skip = CanSkip(row.fault);
  Guard([&] { throw DescribeFault(row.fault, row.text, row.faulty_field, layout); });
}

void ExportCsvRow(CsvReader& reader, cl_csv_step* step) {
  const CsvBatch::Row& row = reader.row();
  step->text = {row.text.size(), row.text.data()};
  if (row.fault != CsvFault::kNone) return ExportBadRow(reader, step);
  step->event = CL_CSV_ROW;
  step->values = reinterpret_cast<cl_value*>(reader.batch().cells(row));
  step->num_unfinished = row.num_unfinished;
  step->unfinished = reader.batch().unfinished(row).data();
}

}  // namespace

cl_status cl_load_files_find(const char* location, cl_load_format format, cl_load_files** out,
                             cl_load_info* info) {
  return Guard([&] {
    const Location parsed = ParseLocation(location);
    std::optional<LoadFormat> wanted;
    if (format != CL_LOAD_ANY) wanted = static_cast<LoadFormat>(format);
    *out = new cl_load_files{parsed.store, FindLoadFiles(parsed, wanted)};
    const LoadFiles& found = (*out)->found;
    *info = {static_cast<cl_load_format>(found.format), std::ssize(found.objects), 0};
    for (const ObjectInfo& object : found.objects) {
      info->size_bytes += static_cast<int64_t>(object.size_bytes);
    }
  });
}

void cl_load_files_free(cl_load_files* files) { delete files; }

const char* cl_load_files_key(const cl_load_files* files, int64_t index) {
  return files->found.objects[index].key.c_str();
}

cl_status cl_csv_open(const cl_load_files* files, const cl_csv_column* columns, int num_columns,
                      const cl_csv_options* options, cl_csv** out) {
  return Guard([&] {
    CsvOptions imported = ImportCsvOptions(*options);
    for (int i = 0; i < num_columns; ++i) imported.columns.push_back(ImportCsvColumn(columns[i]));
    *out = new cl_csv{CsvReader(files->store, files->found.objects, std::move(imported))};
  });
}

void cl_csv_free(cl_csv* csv) { delete csv; }

cl_status cl_csv_next(cl_csv* csv, cl_csv_step* step) {
  CsvReader& reader = csv->reader;
  const cl_status status = Guard([&] {
    const CsvReader::Step next = reader.Next();
    if (next == CsvReader::Step::kRow) return ExportCsvRow(reader, step);
    step->event = next == CsvReader::Step::kFile ? CL_CSV_FILE : CL_CSV_END;
    step->num_empty_rows = static_cast<int64_t>(reader.num_empty_rows());
    if (next == CsvReader::Step::kEnd) return;
    step->num_columns = static_cast<int>(reader.layout().columns.size());
    step->columns = reader.layout().columns.data();
    step->has_header = reader.layout().has_header;
  });
  step->file = static_cast<int64_t>(reader.file());
  step->line = static_cast<int64_t>(reader.line());
  step->read_bytes = static_cast<int64_t>(reader.read_bytes());
  return status;
}
