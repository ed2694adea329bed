// Batches of values: the one interface through which files and pending rows reach a query.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>

#include "core/base/arena.h"
#include "core/base/buffer.h"
#include "core/base/memory.h"
#include "core/base/value.h"

namespace carbonlake {

// The rows in a batch, at most, and in a page that we write.
inline constexpr uint32_t kBatchRows = 4096;

// Ascending rows of a blocklet, all within kBatchRows of `first`.
struct Selection {
  uint32_t first = 0;
  uint32_t size = 0;
  const uint32_t* offsets = nullptr;  // From `first`. Null means 0, 1, ... size - 1.

  uint32_t row(uint32_t i) const { return first + (offsets != nullptr ? offsets[i] : i); }
};

struct Dictionary;

// `size` values of one kind, flat or coded. The pointers lead into the vector's own buffers or
// into memory that its producer keeps until it is next called. Every array, and the bytes of every
// string, can be read Buffer::kPaddingBytes past its end.
struct Vector {
  Kind kind = Kind::kInt64;
  uint32_t size = 0;

  // Flat: int64_t, Int128, double or std::string_view. A NULL's slot holds zero or no bytes.
  const void* values = nullptr;
  const uint8_t* valid = nullptr;  // 1 or 0 for each row. Null when no row is NULL.
  bool adjacent = false;           // Each string, NULLs too, starts where the one before it ends.

  // Coded, when `dictionary` is set: each code is a position in it. NULL has a code too.
  const uint32_t* codes = nullptr;
  std::shared_ptr<const Dictionary> dictionary;

  Buffer value_buffer;  // For values or codes.
  Buffer valid_buffer;
  Arena arena;

  bool coded() const { return dictionary != nullptr; }
  bool IsValid(uint32_t i) const { return valid == nullptr || valid[i] != 0; }
  template <typename T>
  const T* data() const {
    return static_cast<const T*>(values);
  }

  // Each of these points the vector at its own buffers, for the caller to fill.
  template <typename T>
  T* MakeFlat(uint32_t count);
  uint8_t* MakeValid() {  // After MakeFlat().
    auto* flags = valid_buffer.Reserve<uint8_t>(size);
    valid = flags;
    return flags;
  }
  uint32_t* MakeCoded(uint32_t count, std::shared_ptr<const Dictionary> source);

  // Borrows the contents of `other`.
  void View(const Vector& other);
  Value Get(uint32_t i) const;
};

// Immutable once shared. Entries may repeat, and need not all be in use.
struct Dictionary {
  Dictionary();

  const uint64_t id;  // Never reused in this process, so that work can be remembered by it.
  Vector entries;     // Flat. Has a NULL entry if any row needs one.
  std::shared_ptr<const void> storage;  // Whatever else the entries point into.
};

template <typename T>
constexpr Kind KindOf() {
  if constexpr (std::is_same_v<T, int64_t>) return Kind::kInt64;
  if constexpr (std::is_same_v<T, Int128>) return Kind::kInt128;
  if constexpr (std::is_same_v<T, double>) return Kind::kDouble;
  return Kind::kBytes;
}

// Calls `function` with a default value of the C++ type that holds `kind`.
template <typename Function>
decltype(auto) DispatchKind(Kind kind, Function&& function) {
  if (kind == Kind::kInt64) return function(int64_t{});
  if (kind == Kind::kInt128) return function(Int128{});
  if (kind == Kind::kDouble) return function(double{});
  return function(std::string_view{});
}

template <typename T>
T* Vector::MakeFlat(uint32_t count) {
  T* slots = value_buffer.Reserve<T>(count);
  kind = KindOf<T>();
  size = count;
  values = slots;
  valid = nullptr;
  adjacent = false;
  codes = nullptr;
  dictionary.reset();
  return slots;
}

// Sets `out` to in[positions[0]], in[positions[1]] and so on. Coded stays coded; strings are
// borrowed. `out` is not `in`.
void Gather(const Vector& in, const uint32_t* positions, uint32_t count, Vector* out);

// Returns `in` if it is flat, and otherwise `scratch`, set to its values. Strings are borrowed.
const Vector& Flatten(const Vector& in, Vector* scratch);

// Sets `out` to a copy of `in` that borrows nothing. Coded stays coded.
void CopyOwned(const Vector& in, Vector* out);

// A dictionary whose only entry is `value`.
std::shared_ptr<const Dictionary> MakeConstant(const Value& value, Kind kind);

// Reads one column of one blocklet. Not thread-safe.
class ColumnReader {
 public:
  virtual ~ColumnReader() = default;

  // Sets `out` to the selected rows, of which there is at least one, in any order of calls. What
  // `out` borrows lasts as long as the reader. Pages without a selected row are not read.
  virtual void Read(const Selection& rows, Vector* out) = 0;

  // A dictionary that holds every value of the column in this blocklet, or null.
  virtual std::shared_ptr<const Dictionary> CompleteDictionary() { return nullptr; }

  // After the last Read(): takes what it decoded out of the cache, if that is past the allowance.
  virtual void LimitCaching(cache::Allowance& /*allowance*/) noexcept {}
};

}  // namespace carbonlake
