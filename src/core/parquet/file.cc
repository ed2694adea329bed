#include "core/parquet/file.h"

#include <utility>

#include "core/base/packed.h"
#include "core/parquet/byte_reader.h"

namespace carbonlake::parquet {

bool File::Holds(int64_t offset_bytes, int64_t size_bytes) const {
  const auto end_bytes = static_cast<int64_t>(footer_offset_bytes);
  return offset_bytes >= static_cast<int64_t>(kMagic.size()) && offset_bytes <= end_bytes &&
         size_bytes >= 0 && size_bytes <= end_bytes - offset_bytes;
}

std::string_view File::Read(uint64_t offset_bytes, size_t size_bytes, Buffer* buffer,
                            ReadCounters* counters) const {
  char* out = buffer->Reserve<char>(size_bytes);
  store->Read(object, offset_bytes, {out, size_bytes}, CountRead(counters, size_bytes));
  return {out, size_bytes};
}

void File::Prefetch(ByteRange range, ReadCounters* counters) const {
  store->Prefetch(object, {&range, 1}, CountRead(counters, 0));
}

void File::RethrowNamed(std::string detail) const {
  try {
    throw;
  } catch (const Error& error) {
    const ErrorCode code = error.code();
    const bool about_contents = code >= ErrorCode::kCorrupt && code != ErrorCode::kConflict;
    if (!about_contents || error.message().find(Cat('"', object.key, '"')) != std::string::npos) {
      throw;
    }
    if (!detail.empty() && !error.detail().empty()) detail += ' ';
    throw Error(code, Cat("cannot read Parquet file \"", object.key, "\": ", error.message()),
                detail + error.detail(), error.hint());
  }
}

void ThrowTypeMismatch(const File& file, const SchemaNode& node, const Type& wanted) {
  const bool is_scalar = node.shape == SchemaNode::Shape::kScalar;
  const std::string& name = is_scalar ? file.schema.leaves()[node.leaf].path : node.name;
  throw Error(ErrorCode::kTypeMismatch,
              Cat("column \"", name, "\" has type ", file.schema.NaturalField(node).type.ToString(),
                  ", which cannot be read as ", wanted.ToString()));
}

Converter BindScalar(const File& file, const SchemaNode& node, const Type& wanted) {
  if (node.shape != SchemaNode::Shape::kScalar) ThrowTypeMismatch(file, node, wanted);
  std::optional<Converter> converter = Converter::Make(file.schema.leaves()[node.leaf], wanted);
  if (!converter) ThrowTypeMismatch(file, node, wanted);
  return std::move(*converter);
}

LeafColumn::LeafColumn(std::shared_ptr<const File> file, int index,
                       std::optional<Converter> converter, bool keep_levels)
    : file_(std::move(file)),
      index_(index),
      converter_(std::move(converter)),
      keep_levels_(keep_levels) {
  key_prefix_ = "chunk:";
  AppendRaw(key_prefix_, file_->identity);
  AppendRaw(key_prefix_, index_);
  // Pages that nobody checked must not serve a reader that checks.
  AppendRaw(key_prefix_, file_->integrity != nullptr);
  AppendRaw(key_prefix_, keep_levels_);
  if (converter_) {
    const Type& type = converter_->type();
    AppendRaw(key_prefix_, type.id);
    AppendRaw<uint8_t>(key_prefix_, type.precision);
    AppendRaw<uint8_t>(key_prefix_, type.scale);
  }
}

const ColumnMetadata& LeafColumn::metadata(int row_group) const {
  const ColumnChunk& column = chunk(row_group);
  if (column.crypto_metadata) {
    throw Error(ErrorCode::kUnsupported, "encrypted columns are not supported");
  }
  if (column.file_path && !column.file_path->empty() &&
      file_->footer_offset_bytes <= kMagic.size()) {
    throw Error(ErrorCode::kUnsupported, "columns stored in other files are not supported");
  }
  if (!column.meta_data || column.meta_data->type != leaf().physical) {
    ThrowCorrupt("a column chunk does not match the schema");
  }
  return *column.meta_data;
}

std::string LeafColumn::CacheKey(int row_group) const {
  std::string key;
  key.reserve(key_prefix_.size() + sizeof(row_group));
  key += key_prefix_;
  AppendRaw(key, row_group);
  return key;
}

void LeafColumn::RethrowNamed(int row_group) const {
  file_->RethrowNamed(Cat("The column is \"", leaf().path, "\", in row group ", row_group, '.'));
}

}  // namespace carbonlake::parquet
