#include "core/store/s3/signature.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>

#include "core/base/error.h"

namespace carbonlake::s3 {
namespace {

constexpr size_t kHashBytes = 32;
constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";

std::string Hex(std::string_view bytes) {
  static constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) hex += {kDigits[byte >> 4], kDigits[byte & 15]};
  return hex;
}

unsigned char* Bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void CheckHashed(bool succeeded) {
  if (!succeeded) throw Error(ErrorCode::kInternal, "OpenSSL could not compute SHA-256");
}

std::string Hmac(std::string_view key, std::string text) {
  std::string digest(kHashBytes, '\0');
  CheckHashed(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(text), text.size(),
                   Bytes(digest), nullptr) != nullptr);
  return digest;
}

std::string Timestamp(std::time_t now) {
  std::tm fields{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &fields));
  return text.data();
}

}  // namespace

std::string UriEncode(std::string_view text, bool keep_slashes) {
  static constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const unsigned char c : text) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                       c == '-' || c == '.' || c == '_' || c == '~' || (c == '/' && keep_slashes);
    if (plain) {
      encoded += static_cast<char>(c);
    } else {
      encoded += {'%', kDigits[c >> 4], kDigits[c & 15]};
    }
  }
  return encoded;
}

std::string Sha256Hex(std::string_view bytes) {
  std::string digest(kHashBytes, '\0');
  CheckHashed(
      EVP_Digest(bytes.data(), bytes.size(), Bytes(digest), nullptr, EVP_sha256(), nullptr) == 1);
  return Hex(digest);
}

void Sign(const SignedParts& parts, const Credentials& credentials, Headers* headers) {
  const std::string time = Timestamp(parts.now);
  const std::string day = time.substr(0, time.find('T'));
  (*headers)["x-amz-date"] = time;
  (*headers)["x-amz-content-sha256"] = parts.payload_hash;
  if (!credentials.session_token.empty()) {
    (*headers)["x-amz-security-token"] = credentials.session_token;
  }

  std::string lines;
  std::string names;
  for (const auto& [name, value] : *headers) {
    lines += Cat(name, ':', value, '\n');
    names += Cat(names.empty() ? "" : ";", name);
  }
  const std::string request = Cat(parts.method, '\n', parts.path, '\n', parts.query, '\n', lines,
                                  '\n', names, '\n', parts.payload_hash);
  const std::string scope = Cat(day, '/', parts.region, "/s3/aws4_request");
  std::string key = Hmac("AWS4" + credentials.secret_access_key, day);
  for (const std::string_view part : {parts.region, {"s3"}, {"aws4_request"}}) {
    key = Hmac(key, std::string(part));
  }
  const std::string signature =
      Hex(Hmac(key, Cat(kAlgorithm, '\n', time, '\n', scope, '\n', Sha256Hex(request))));
  (*headers)["authorization"] = Cat(kAlgorithm, " Credential=", credentials.access_key_id, '/',
                                    scope, ",SignedHeaders=", names, ",Signature=", signature);
}

}  // namespace carbonlake::s3
