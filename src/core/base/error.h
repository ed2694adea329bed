// How the core reports trouble: an exception for failures, a queue for warnings.
#pragma once

#include <concepts>
#include <exception>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace carbonlake {

// In the order of cl_status, which the shim maps to SQLSTATEs.
enum class ErrorCode {
  kInternal = 1,
  kCancelled,
  kOutOfMemory,
  kIo,
  kDiskFull,
  kNotFound,
  kAlreadyExists,
  kPermissionDenied,
  kCorrupt,
  kUnsupported,
  kInvalidArgument,
  kTypeMismatch,
  kLimitExceeded,
  kConflict,
  kNumericOutOfRange,
  kDatetimeOutOfRange,
  kDivisionByZero,
  kInvalidEscape,
  kSubstring,
  kInvalidText,
  kConfigurationLimit,
};

// Worded as in PostgreSQL: a short lowercase message; detail and hint as sentences.
class Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message, std::string detail = {}, std::string hint = {})
      : code_(code),
        message_(std::move(message)),
        detail_(std::move(detail)),
        hint_(std::move(hint)) {}

  const char* what() const noexcept override { return message_.c_str(); }
  ErrorCode code() const { return code_; }
  const std::string& message() const { return message_; }
  const std::string& detail() const { return detail_; }
  const std::string& hint() const { return hint_; }

 private:
  ErrorCode code_;
  std::string message_;
  std::string detail_;
  std::string hint_;
};

// Queues a warning for the host, which takes it when the current call returns. Thread-safe.
void Warn(std::string message);
std::vector<std::string> TakeWarnings();

namespace internal {
inline void Append(std::string& out, std::string_view text) { out += text; }
inline void Append(std::string& out, char letter) { out += letter; }
template <std::integral T>
void Append(std::string& out, T number) {
  out += std::to_string(number);
}
}  // namespace internal

// Joins strings and integers.
template <typename... Parts>
std::string Cat(const Parts&... parts) {
  std::string out;
  (internal::Append(out, parts), ...);
  return out;
}

}  // namespace carbonlake
