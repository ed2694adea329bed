#include "core/store/s3/server.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/base/error.h"
#include "core/store/location.h"
#include "core/store/s3/signature.h"

namespace carbonlake::s3 {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const Server>, std::less<>> servers;
};

Registry& Servers() {
  static Registry& registry = *new Registry;
  return registry;
}

bool IsMadeOf(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != std::string_view::npos;
  });
}

bool Take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// No message repeats the URL, in which a user may have put a password.
std::string_view BucketAndPath(std::string_view url) {
  if (!Take(url, kScheme) && !Take(url, "s3a://") && !Take(url, "s3n://")) {
    throw Error(ErrorCode::kUnsupported,
                Cat("locations that start with \"", UrlScheme(url), "://\" are not supported"), "",
                "Give an absolute path on the server, or a URL that starts with s3://.");
  }
  // A bucket's name becomes part of a host's.
  if (!IsMadeOf(url.substr(0, url.find('/')), ".-_") || url.starts_with('.')) {
    throw Error(ErrorCode::kInvalidArgument, "the URL does not start with a valid bucket name",
                "A bucket's name has letters, digits, dots, hyphens and underscores.",
                "Credentials belong in a user mapping, and the host in the server's options.");
  }
  while (url.ends_with('/')) url.remove_suffix(1);
  return url;
}

// What follows a colon belongs to confinement.h.
std::string_view ServerName(std::string_view key) {
  key.remove_prefix(kScheme.size());
  return key.substr(0, key.find_first_of(":@"));
}

}  // namespace

void CheckEndpoint(std::string_view endpoint) {
  if ((!Take(endpoint, "https://") && !Take(endpoint, "http://")) ||
      !IsMadeOf(endpoint, ".-_:[]")) {
    throw Error(ErrorCode::kInvalidArgument, "invalid value for option \"endpoint\"",
                "An endpoint is https:// or http://, a host and maybe a port, without a path.");
  }
}

std::string CanonicalUrl(std::string_view url) {
  const std::string path = Cat(BucketAndPath(url), '/');
  // Stores and proxies disagree on what these mean.
  for (const std::string_view part : {"//", "/./", "/../"}) {
    if (path.find(part) == std::string::npos) continue;
    throw Error(ErrorCode::kInvalidArgument, Cat("the URL's path holds \"", part, '"'));
  }
  return Cat(kScheme, BucketAndPath(url));
}

std::string RegisterServer(std::string_view name, Server server, std::string_view url) {
  const std::string encoded_name = UriEncode(name, false);
  std::string key = Cat(kScheme, encoded_name, '@', BucketAndPath(url));
  const std::lock_guard lock(Servers().mutex);
  Servers().servers[encoded_name] = std::make_shared<const Server>(std::move(server));
  return key;
}

bool IsKey(std::string_view key) {
  return key.starts_with(kScheme) && key.find('@') < key.find('/', kScheme.size());
}

std::string KeyBeside(std::string_view neighbour, std::string_view url) {
  return Cat(neighbour.substr(0, neighbour.find('@') + 1), BucketAndPath(url));
}

std::string_view BucketKey(std::string_view key) {
  return key.substr(0, key.find('/', kScheme.size()));
}

std::string PublicUrl(std::string_view key) { return Cat(kScheme, key.substr(key.find('@') + 1)); }

Address Resolve(std::string_view key) {
  const std::lock_guard lock(Servers().mutex);
  const auto found = IsKey(key) ? Servers().servers.find(ServerName(key)) : Servers().servers.end();
  if (found == Servers().servers.end()) {
    throw Error(ErrorCode::kInvalidArgument, "a location on an object store needs a server", "",
                "Make one with CREATE SERVER, and name it with \"server\" or in setting "
                "carbonlake.default_server.");
  }
  const size_t at = key.find('@');
  const size_t slash = std::min(key.find('/', at), key.size());
  return {found->second, std::string(key.substr(at + 1, slash - at - 1)),
          std::string(key.substr(std::min(slash + 1, key.size()))), Cat(key.substr(0, slash), '/')};
}

}  // namespace carbonlake::s3
