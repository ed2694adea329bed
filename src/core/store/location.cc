#include "core/store/location.h"

#include <algorithm>
#include <charconv>

#include "core/base/error.h"
#include "core/store/s3/s3_store.h"
#include "core/store/s3/server.h"

namespace carbonlake {
namespace {

bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool IsAlphanumericOr(char c, std::string_view others) {
  return IsLetter(c) || (c >= '0' && c <= '9') || others.find(c) != std::string_view::npos;
}

// Accepts file:/a, file:///a and file://localhost/a.
std::string PathOfFileUrl(std::string_view url) {
  std::string_view path = url.substr(url.find(':') + 1);
  if (path.starts_with("//")) {
    const std::string_view host = path.substr(2, path.find('/', 2) - 2);
    if (!host.empty() && host != "localhost") {
      throw Error(ErrorCode::kInvalidArgument, Cat("URL \"", url, "\" names another host"), "",
                  "A local path follows three slashes, as in file:///data/events.");
    }
    path.remove_prefix(2 + host.size());
  }
  return PercentDecode(path);
}

}  // namespace

Location ParseLocation(std::string_view text) {
  if (text.starts_with(s3::kScheme)) {
    s3::Resolve(text);  // Fails unless it is the key of a known server.
    return {s3::Store(), std::string(text)};
  }
  const std::string_view scheme = UrlScheme(text);
  if (!scheme.empty() && scheme != "file") {
    // The rest of the URL may hold a password.
    throw Error(ErrorCode::kUnsupported, Cat(scheme, ":// locations are not supported"), "",
                "Only the database server's own files and S3 can be reached.");
  }
  std::string path = scheme.empty() ? std::string(text) : PathOfFileUrl(text);
  if (!path.starts_with('/')) {
    throw Error(ErrorCode::kInvalidArgument,
                Cat("location \"", text, "\" is not an absolute path"));
  }
  if (path.find('\0') != std::string::npos) {
    throw Error(ErrorCode::kInvalidArgument, Cat("location \"", text, "\" holds a zero byte"));
  }
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return {LocalStore(), std::move(path)};
}

std::string_view UrlScheme(std::string_view text) {
  if (text.empty() || !IsLetter(text[0])) return {};
  size_t size = 1;
  while (size < text.size() && IsAlphanumericOr(text[size], "+-.")) ++size;
  return text.substr(size).starts_with(":/") ? text.substr(0, size) : std::string_view();
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (;;) {
    const size_t percent = std::min(text.find('%'), text.size());
    decoded += text.substr(0, percent);
    if (percent == text.size()) return decoded;
    text.remove_prefix(percent + 1);
    uint8_t byte = '%';
    if (text.size() >= 2 &&
        std::from_chars(text.data(), text.data() + 2, byte, 16).ptr == text.data() + 2) {
      decoded += static_cast<char>(byte);
      text.remove_prefix(2);
    } else {
      decoded += '%';
    }
  }
}

std::string PercentEncode(std::string_view path) {
  static constexpr std::string_view kHex = "0123456789ABCDEF";
  std::string encoded;
  for (const char letter : path) {
    if (IsAlphanumericOr(letter, "-._~/=")) {
      encoded += letter;
    } else {
      const auto byte = static_cast<unsigned char>(letter);
      encoded += {'%', kHex[byte >> 4], kHex[byte & 15]};
    }
  }
  return encoded;
}

}  // namespace carbonlake
