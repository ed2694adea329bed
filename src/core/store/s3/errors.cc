#include "core/store/s3/errors.h"

#include <algorithm>

#include "core/store/s3/signature.h"
#include "core/store/s3/xml.h"

namespace carbonlake::s3 {
namespace {

constexpr size_t kMaxWordBytes = 64;

constexpr std::string_view kMappingHint = "Correct the user mapping for this server.";

struct Cause {
  std::string_view code;
  ErrorCode error;
  std::string_view reason;
  std::string_view hint;
};

constexpr Cause kCauses[] = {
    {"InvalidAccessKeyId", ErrorCode::kPermissionDenied, "the store does not know the access key",
     kMappingHint},
    {"SignatureDoesNotMatch", ErrorCode::kPermissionDenied, "the secret access key is wrong",
     kMappingHint},
    {"ExpiredToken", ErrorCode::kPermissionDenied, "the session token has expired", kMappingHint},
    {"InvalidToken", ErrorCode::kPermissionDenied, "the session token is not valid", kMappingHint},
    {"InvalidTokenId", ErrorCode::kPermissionDenied, "the session token is not valid",
     kMappingHint},
    {"RequestTimeTooSkewed", ErrorCode::kIo,
     "this machine's clock differs too much from the store's", "Set the clock right, as with NTP."},
    {"NoSuchBucket", ErrorCode::kInvalidArgument, "the bucket does not exist", ""},
    {"NoSuchKey", ErrorCode::kNotFound, "the object does not exist", ""},
    {"PreconditionFailed", ErrorCode::kConflict, "the object was replaced while it was being read",
     ""},
    {"InvalidRange", ErrorCode::kCorrupt, "the object is shorter than it should be", ""},
    {"XMinioStorageFull", ErrorCode::kDiskFull, "the store is full", ""},
};

std::string Word(std::string_view text) { return UriEncode(text.substr(0, kMaxWordBytes), false); }

}  // namespace

Error Explain(std::string_view action, const Address& address, const Outcome& outcome) {
  const HttpResponse& response = outcome.response;
  const Server& server = *address.server;
  const ErrorDocument document = ParseError(response.body);
  const std::string attempts =
      outcome.attempts > 1 ? Cat(" It was tried ", outcome.attempts, " times.") : "";
  const auto make = [&](ErrorCode code, std::string_view reason, std::string_view hint = "") {
    return Error(code, Cat("could not ", action, " \"", address.url(), "\": ", reason),
                 response.status == 0 ? "No valid response came." + attempts
                                      : Cat("The store answered with status ", response.status,
                                            document.code.empty() ? "" : " and code ",
                                            Word(document.code), '.', attempts),
                 std::string(hint));
  };

  if (response.status == 0) return make(ErrorCode::kIo, response.failure);
  for (const Cause& cause : kCauses) {
    if (cause.code == document.code) return make(cause.error, cause.reason, cause.hint);
  }
  const std::string region =
      document.region.empty() ? response.header("x-amz-bucket-region") : document.region;
  const bool misdirected = response.status == 301 || response.status == 307 ||
                           document.code == "AuthorizationHeaderMalformed" ||
                           document.code == "InvalidRegion";
  if (misdirected || (response.status == 400 && !region.empty() && region != server.region)) {
    return make(
        ErrorCode::kInvalidArgument, Cat("the bucket is not in region \"", server.region, '"'),
        region.empty() ? "Correct the server's option \"region\"."
                       : Cat("Set the server's option \"region\" to \"", Word(region), "\"."));
  }
  if (response.status == 401 || response.status == 403) {
    const bool anonymous = !server.use_environment && server.credentials.access_key_id.empty();
    return make(
        ErrorCode::kPermissionDenied, "access is denied",
        anonymous ? "The request had no credentials. Give them with CREATE USER MAPPING." : "");
  }
  return make(ErrorCode::kIo, response.status >= 500 || response.status == 429
                                  ? "the store is not available"
                                  : "the store refused the request");
}

}  // namespace carbonlake::s3
