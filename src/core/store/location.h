// From what users and logs call a place to a store and a key.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/store/object_store.h"

namespace carbonlake {

struct Location {
  std::shared_ptr<ObjectStore> store;
  std::string key;  // Without a trailing slash, unless it is the root.
};

// Picks the store for an absolute path, which is taken literally, a file URL, or a key that
// s3::RegisterServer() made. Throws kUnsupported for a kind of URL that has no store, and
// kInvalidArgument for a relative path.
Location ParseLocation(std::string_view text);

// The scheme of "scheme:/...", or nothing.
std::string_view UrlScheme(std::string_view text);

// Turns each %XX into its byte, once. A "+", and a "%" without two hex digits, stay as they are.
std::string PercentDecode(std::string_view text);

// Escapes a path for use in a URI. Slashes and equals signs stay.
std::string PercentEncode(std::string_view path);

}  // namespace carbonlake
