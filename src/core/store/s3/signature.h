// AWS Signature Version 4, as S3 uses it.
#pragma once

#include <ctime>
#include <string>
#include <string_view>

#include "core/store/s3/credentials.h"
#include "core/store/s3/http.h"

namespace carbonlake::s3 {

// Escapes all but letters, digits and -._~, and slashes if they are kept.
std::string UriEncode(std::string_view text, bool keep_slashes);

std::string Sha256Hex(std::string_view bytes);

// The path and the query are exactly as sent: encoded once, and the query in order of its names.
struct SignedParts {
  std::string_view method;
  std::string_view path;
  std::string_view query;
  std::string_view payload_hash;
  std::string_view region;
  std::time_t now;
};

// Adds the date, the payload's hash, any token and the authorization to `headers`, which has the
// host. All of them are signed.
void Sign(const SignedParts& parts, const Credentials& credentials, Headers* headers);

}  // namespace carbonlake::s3
