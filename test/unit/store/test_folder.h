// What tests that touch the local store share.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "core/base/error.h"
#include "core/store/location.h"

namespace carbonlake {

// A new folder that is removed with all it holds.
class TestFolder {
 public:
  TestFolder() : path_(testing::TempDir() + "carbonlake-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw Error(ErrorCode::kIo, "no temporary folder");
  }
  TestFolder(const TestFolder&) = delete;
  TestFolder& operator=(const TestFolder&) = delete;
  ~TestFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string Key(std::string_view name) const { return JoinKey(path_, name); }
  Location location() const { return {LocalStore(), path_}; }

  // Replaces the file if it exists.
  void Write(std::string_view name, std::string_view bytes) const {
    LocalStore()->Delete(Key(name));
    LocalStore()->PutIfAbsent(Key(name), bytes);
  }

 private:
  std::string path_;
};

// Whether `body` throws an Error with `code` and with `text` in its message.
template <typename Body>
testing::AssertionResult FailsWith(ErrorCode code, std::string_view text, Body&& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.code() == code && error.message().find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "no error";
}

}  // namespace carbonlake
