// Where a bucket is served, and as whom we ask. An object's key names its server, as in
// s3://name@bucket/folder/file, so whatever is cached by key belongs to one server and one user.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "core/store/s3/credentials.h"

namespace carbonlake::s3 {

inline constexpr std::string_view kScheme = "s3://";

struct Server {
  std::string endpoint;  // A scheme, a host and maybe a port. Empty for AWS's, by region.
  std::string region;    // Fit to be part of a host's name.
  bool path_style = false;
  std::string ca_file;
  std::string encryption;  // The x-amz-server-side-encryption of new objects, if any.
  std::string kms_key_id;
  std::chrono::seconds stall_timeout{30};
  int max_attempts = 10;

  Credentials credentials;
  bool use_environment = false;  // Takes the place of `credentials`.
  std::string cache_scope;       // Servers that have the same one share cached blocks.
};

// Throws unless `endpoint` has the form above.
void CheckEndpoint(std::string_view endpoint);

// A user's s3:// or s3a:// URL as s3://, without a final slash. Throws if it is not valid.
std::string CanonicalUrl(std::string_view url);

// Defines a server, or replaces it for later requests. Returns the key of `url`, a user's s3:// or
// s3a:// URL, on that server. Thread-safe.
std::string RegisterServer(std::string_view name, Server server, std::string_view url);

bool IsKey(std::string_view key);

// The key of `url` on the server that `neighbour`, another key, is on.
std::string KeyBeside(std::string_view neighbour, std::string_view url);

// The start of a key, which names its bucket.
std::string_view BucketKey(std::string_view key);

// A key as a URL that other programs read.
std::string PublicUrl(std::string_view key);

struct Address {
  std::shared_ptr<const Server> server;
  std::string bucket;
  std::string path;  // Within the bucket, without a leading slash.
  std::string root;  // The key's part before `path`.

  std::string url() const { return "s3://" + bucket + "/" + path; }
};

Address Resolve(std::string_view key);

}  // namespace carbonlake::s3
