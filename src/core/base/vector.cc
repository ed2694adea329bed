#include "core/base/vector.h"

#include <atomic>

namespace carbonlake {
namespace {

std::atomic<uint64_t> next_dictionary_id{1};

template <typename T>
void GatherArray(const T* __restrict from, const uint32_t* __restrict positions, uint32_t count,
                 T* __restrict to) {
#pragma GCC unroll 4
  for (uint32_t i = 0; i < count; ++i) to[i] = from[positions[i]];
}

}  // namespace

Dictionary::Dictionary() : id(next_dictionary_id++) {}

uint32_t* Vector::MakeCoded(uint32_t count, std::shared_ptr<const Dictionary> source) {
  auto* slots = value_buffer.Reserve<uint32_t>(count);
  kind = source->entries.kind;
  size = count;
  values = nullptr;
  valid = nullptr;
  adjacent = false;
  codes = slots;
  dictionary = std::move(source);
  return slots;
}

void Vector::View(const Vector& other) {
  kind = other.kind;
  size = other.size;
  values = other.values;
  valid = other.valid;
  adjacent = other.adjacent;
  codes = other.codes;
  dictionary = other.dictionary;
}

Value Vector::Get(uint32_t i) const {
  if (coded()) return dictionary->entries.Get(codes[i]);
  if (!IsValid(i)) return {};
  if (kind == Kind::kInt64) return Int128{data<int64_t>()[i]};
  if (kind == Kind::kInt128) return data<Int128>()[i];
  if (kind == Kind::kDouble) return data<double>()[i];
  return std::string(data<std::string_view>()[i]);
}

void Gather(const Vector& in, const uint32_t* positions, uint32_t count, Vector* out) {
  if (in.coded()) {
    GatherArray(in.codes, positions, count, out->MakeCoded(count, in.dictionary));
    return;
  }
  DispatchKind(in.kind, [&]<typename T>(T) {
    GatherArray(in.data<T>(), positions, count, out->MakeFlat<T>(count));
  });
  if (in.valid != nullptr) GatherArray(in.valid, positions, count, out->MakeValid());
}

const Vector& Flatten(const Vector& in, Vector* scratch) {
  if (!in.coded()) return in;
  Gather(in.dictionary->entries, in.codes, in.size, scratch);
  if (scratch->valid != nullptr && std::memchr(scratch->valid, 0, in.size) == nullptr) {
    scratch->valid = nullptr;
  }
  return *scratch;
}

void CopyOwned(const Vector& in, Vector* out) {
  if (in.coded()) {
    std::copy_n(in.codes, in.size, out->MakeCoded(in.size, in.dictionary));
    return;
  }
  out->arena.Clear();
  DispatchKind(in.kind, [&]<typename T>(T) {
    T* values = out->MakeFlat<T>(in.size);
    std::copy_n(in.data<T>(), in.size, values);
    if constexpr (KindOf<T>() == Kind::kBytes) {
      for (uint32_t i = 0; i < in.size; ++i) values[i] = out->arena.Copy(values[i]);
    }
  });
  if (in.valid != nullptr) std::copy_n(in.valid, in.size, out->MakeValid());
}

std::shared_ptr<const Dictionary> MakeConstant(const Value& value, Kind kind) {
  auto dictionary = std::make_shared<Dictionary>();
  Vector& entries = dictionary->entries;
  DispatchKind(kind, [&]<typename T>(T zero) {
    T* slot = entries.MakeFlat<T>(1);
    if constexpr (KindOf<T>() == Kind::kBytes) {
      *slot = entries.arena.Copy(IsNull(value) ? zero : std::get<std::string>(value));
    } else {
      using Stored = std::conditional_t<KindOf<T>() == Kind::kDouble, double, Int128>;
      *slot = IsNull(value) ? zero : static_cast<T>(std::get<Stored>(value));
    }
  });
  if (IsNull(value)) *entries.MakeValid() = 0;
  return dictionary;
}

}  // namespace carbonlake
