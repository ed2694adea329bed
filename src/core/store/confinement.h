// Keys that are confined to a folder. Whoever can write a table's files must not thereby let a
// reader reach others, by a path in the log or by a link.
//
// The mark is part of the key, and of every key made from it, so no cache can hand a confined
// reader what another reader has found. A local key has it after the folder, where the system takes
// it for a plain slash: /data/t/.//./file. An object's key has the folder's length after its
// server: s3://server:8@bucket/t/file.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace carbonlake {

// Confines a folder's key to that folder, and a glob's to the last folder that it spells out. A
// local file's key stays as it is.
std::string Confine(const std::string& key);

// The start of `key` that names the folder that it is confined to, or nothing.
std::string_view ConfiningFolder(std::string_view key);

// `key` as a key that is confined to `folder`, which ConfiningFolder() gave. Throws
// kPermissionDenied if it lies outside. It may still lead through a link.
std::string KeepInside(std::string_view folder, std::string_view key);

// Throws kPermissionDenied if a local key is confined, and leads through a symbolic link.
void CheckNoLinks(const std::string& key);

// As open(), but fails at any link that CheckNoLinks() would refuse, however recent.
int OpenKey(const std::string& key, int flags, mode_t mode);

// An absolute path, or an object's key, without "." and "..". No link is followed.
std::string WithoutDots(std::string_view key);

// Turns each key in a text into a plain path or URL, which is never longer.
std::string PlainKeys(std::string text);

}  // namespace carbonlake
