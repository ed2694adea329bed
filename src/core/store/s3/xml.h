// The XML documents of the S3 API.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/store/object_store.h"

namespace carbonlake::s3 {

// Empty fields if the text is not an error's document.
struct ErrorDocument {
  std::string code;
  std::string region;  // The right one, if the request named another.
};

ErrorDocument ParseError(std::string_view text);

struct ListPage {
  std::vector<ObjectInfo> objects;   // Keys are paths in the bucket.
  std::vector<std::string> folders;  // With their final slashes.
  std::optional<std::string> next_token;
};

// Nothing if the text is not a whole page of a listing, so that no fault passes for an empty
// folder, or for an object that is old enough to be vacuumed.
std::optional<ListPage> ParseListPage(std::string_view text);

// Empty if there is none.
std::string ParseUploadId(std::string_view text);

std::string FormatCompletion(const std::vector<std::string>& etags);

// Whether the text says that an upload is complete.
bool IsCompletionResult(std::string_view text);

// An HTTP or ISO 8601 time, or 0.
int64_t ParseTimeMicros(const std::string& text);

}  // namespace carbonlake::s3
