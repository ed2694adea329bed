// Parsed JSON. Numbers stay text, so that none is rounded through another type. Whatever is
// malformed throws kCorrupt, and what is too large kLimitExceeded. The caller adds the file's name.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace carbonlake::delta {

struct Json {
  enum class Kind : uint8_t { kNull, kBool, kNumber, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  std::string_view key;   // Of an object's member.
  std::string_view text;  // A string, unescaped; or a number or a boolean as it was written.
  std::vector<Json> children;

  bool null() const { return kind == Kind::kNull; }

  // A member, which is null if absent.
  const Json& operator[](std::string_view name) const;

  // A member that must be there.
  std::string_view String(std::string_view name) const;
  int64_t Int(std::string_view name) const;

  int64_t IntOr(std::string_view name, int64_t fallback) const {
    return (*this)[name].null() ? fallback : Int(name);
  }

  // The strings of a member that is an array, or absent.
  std::vector<std::string> Strings(std::string_view name) const;

  // The value, which must be an integer.
  int64_t ToInt() const { return ToInt(key); }

  // The value as compact JSON.
  std::string ToText() const;

 private:
  int64_t ToInt(std::string_view name) const;
};

// A result borrows from its parser, until the next call. Not thread-safe.
class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // `text` must be one object.
  const Json& Parse(std::string_view text);

  // The same, except that each member that is an object gives way to the scalar that `path` leads
  // to within it, or to null. Skips the rest quickly.
  const Json& ParseAlong(std::string_view text, const std::vector<std::string>& path);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace carbonlake::delta
