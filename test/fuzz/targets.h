// Gives arbitrary bytes to each parser. A target may throw Error or std::bad_alloc, and nothing
// else.
#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/vector.h"
#include "core/store/object_store.h"

namespace carbonlake::fuzz {

// A few bytes can rightly stand for millions of rows.
inline constexpr uint32_t kMostRows = 3 * kBatchRows;

void Thrift(std::string_view bytes);
void Pages(std::string_view bytes);
void Index(std::string_view bytes);
void Variant(std::string_view bytes);
void Checkpoint(std::string_view bytes);
void Vectors(std::string_view bytes);
void Log(std::string_view bytes);
void Rules(std::string_view bytes);
void Csv(std::string_view bytes);

using Target = void (*)(std::string_view);

// By the name of its folder in the corpus. Null if there is none.
Target FindTarget(std::string_view name);

// Aborts if the target fails in any way but by refusing its input.
void Run(Target target, std::string_view bytes);

// A store in which every key is an object with these bytes, which it borrows.
std::shared_ptr<ObjectStore> StoreOf(std::string_view bytes);

// Goes on after a refusal, so that one bad part does not hide the others.
template <typename Step>
void Attempt(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInternal) throw;
  }
}

}  // namespace carbonlake::fuzz
