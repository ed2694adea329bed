#include "core/store/s3/server.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/base/error.h"
#include "core/store/s3/signature.h"

namespace carbonlake::s3 {
namespace {

constexpr std::string_view kScheme = "s3://";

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
std::string KeyOn(std::string_view encoded_name, std::string_view url) {
  if (!Take(url, kScheme) && !Take(url, "s3a://")) {
    throw Error(ErrorCode::kInvalidArgument,
                "a location on an object store must start with s3:// or s3a://");
  }
  // A bucket's name becomes part of a host's.
  if (!IsMadeOf(url.substr(0, url.find('/')), ".-_") || url.starts_with('.')) {
    throw Error(ErrorCode::kInvalidArgument, "the URL does not start with a valid bucket name",
                "A bucket's name has letters, digits, dots, hyphens and underscores.",
                "Credentials belong in a user mapping, and the host in the server's options.");
  }
  while (url.ends_with('/')) url.remove_suffix(1);
  return Cat(kScheme, encoded_name, '@', url);
}

std::string_view ServerName(std::string_view key) {
  return key.substr(kScheme.size(), key.find('@') - kScheme.size());
}

}  // namespace

void CheckEndpoint(std::string_view endpoint) {
  if ((!Take(endpoint, "https://") && !Take(endpoint, "http://")) ||
      !IsMadeOf(endpoint, ".-_:[]")) {
    throw Error(ErrorCode::kInvalidArgument, "invalid value for option \"endpoint\"",
                "An endpoint is https:// or http://, a host and maybe a port, without a path.");
  }
}

std::string RegisterServer(std::string_view name, Server server, std::string_view url) {
  if (!server.endpoint.empty()) CheckEndpoint(server.endpoint);
  if (!IsMadeOf(server.region, "-_")) {
    throw Error(ErrorCode::kInvalidArgument, Cat("invalid region \"", server.region, '"'));
  }
  const std::string encoded_name = UriEncode(name, false);
  std::string key = KeyOn(encoded_name, url);
  const std::lock_guard lock(Servers().mutex);
  Servers().servers[encoded_name] = std::make_shared<const Server>(std::move(server));
  return key;
}

bool IsKey(std::string_view key) {
  return key.starts_with(kScheme) && key.find('@') < key.find('/', kScheme.size());
}

std::string KeyBeside(std::string_view neighbour, std::string_view url) {
  return KeyOn(ServerName(neighbour), url);
}

std::string PublicUrl(std::string_view key) { return Cat(kScheme, key.substr(key.find('@') + 1)); }

Address Resolve(std::string_view key) {
  const std::lock_guard lock(Servers().mutex);
  const auto found = IsKey(key) ? Servers().servers.find(ServerName(key)) : Servers().servers.end();
  if (found == Servers().servers.end()) {
    throw Error(ErrorCode::kInvalidArgument, "a location on an object store needs a server");
  }
  const size_t at = key.find('@');
  const size_t slash = std::min(key.find('/', at), key.size());
  return {found->second, std::string(key.substr(at + 1, slash - at - 1)),
          std::string(key.substr(std::min(slash + 1, key.size()))), Cat(key.substr(0, slash), '/')};
}

}  // namespace carbonlake::s3
