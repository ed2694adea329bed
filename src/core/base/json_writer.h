#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace carbonlake {

// Appends `text` as a JSON string, with its quotes. Bytes from 0x80 up pass through unchecked.
inline void AppendJsonString(std::string& out, std::string_view text) {
  static constexpr std::string_view kHex = "0123456789abcdef";
  out += '"';
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') {
      out += '\\';
      out += letter;
    } else if (byte < 0x20) {
      out += "\\u00";
      out += kHex[byte >> 4];
      out += kHex[byte & 15];
    } else {
      out += letter;
    }
  }
  out += '"';
}

// Appends one compact JSON value to a string, which must outlive the writer. It places the commas;
// the caller balances the brackets.
class JsonWriter {
 public:
  explicit JsonWriter(std::string* out) : out_(*out) {}

  JsonWriter& BeginObject() { return Open('{'); }
  JsonWriter& EndObject() { return Close('}'); }
  JsonWriter& BeginArray() { return Open('['); }
  JsonWriter& EndArray() { return Close(']'); }

  JsonWriter& Key(std::string_view name) {
    String(name);
    out_ += ':';
    after_value_ = false;
    return *this;
  }

  JsonWriter& String(std::string_view text) {
    Raw("");
    AppendJsonString(out_, text);
    return *this;
  }
  JsonWriter& Int(int64_t number) { return Raw(std::to_string(number)); }
  JsonWriter& Bool(bool flag) { return Raw(flag ? "true" : "false"); }
  JsonWriter& Null() { return Raw("null"); }

  // A value that is JSON already.
  JsonWriter& Raw(std::string_view json) {
    if (after_value_) out_ += ',';
    out_ += json;
    after_value_ = true;
    return *this;
  }

 private:
  JsonWriter& Open(char bracket) {
    Raw({&bracket, 1});
    after_value_ = false;
    return *this;
  }
  JsonWriter& Close(char bracket) {
    out_ += bracket;
    after_value_ = true;
    return *this;
  }

  std::string& out_;
  bool after_value_ = false;
};

}  // namespace carbonlake
