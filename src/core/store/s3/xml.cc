#include "core/store/s3/xml.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <pugixml.hpp>
#include <sstream>

#include "core/store/location.h"

namespace carbonlake::s3 {
namespace {

// A key may consist of spaces.
pugi::xml_node Parse(std::string_view text, const char* root, pugi::xml_document* document) {
  const unsigned options = pugi::parse_default | pugi::parse_ws_pcdata_single;
  const bool whole = document->load_buffer(text.data(), text.size(), options, pugi::encoding_utf8);
  return whole ? document->child(root) : pugi::xml_node();
}

// Stores that honour encoding-type=url write a space as a plus sign.
std::string DecodeKey(std::string key, bool encoded) {
  if (!encoded) return key;
  std::replace(key.begin(), key.end(), '+', ' ');
  return PercentDecode(key);
}

}  // namespace

ErrorDocument ParseError(std::string_view text) {
  if (text.substr(0, 4096).find("<Error") == std::string_view::npos &&
      !text.ends_with("</Error>")) {
    return {};
  }
  pugi::xml_document document;
  const pugi::xml_node error = Parse(text, "Error", &document);
  return {error.child_value("Code"), error.child_value("Region")};
}

std::optional<ListPage> ParseListPage(std::string_view text) {
  pugi::xml_document document;
  const pugi::xml_node root = Parse(text, "ListBucketResult", &document);
  if (!root) return std::nullopt;
  const bool encoded = std::string_view(root.child_value("EncodingType")) == "url";
  ListPage page;
  for (const pugi::xml_node object : root.children("Contents")) {
    page.objects.push_back(
        {DecodeKey(object.child_value("Key"), encoded), object.child("Size").text().as_ullong(),
         ParseTimeMicros(object.child_value("LastModified")), object.child_value("ETag")});
    const ObjectInfo& listed = page.objects.back();
    if (!listed.key.ends_with('/') && (!object.child("Size") || listed.modified_micros == 0)) {
      return std::nullopt;
    }
  }
  for (const pugi::xml_node folder : root.children("CommonPrefixes")) {
    page.folders.push_back(DecodeKey(folder.child_value("Prefix"), encoded));
  }
  if (root.child("IsTruncated").text().as_bool()) {
    page.next_token = root.child_value("NextContinuationToken");
    if (page.next_token->empty()) return std::nullopt;
  }
  return page;
}

std::string ParseUploadId(std::string_view text) {
  pugi::xml_document document;
  return Parse(text, "InitiateMultipartUploadResult", &document).child_value("UploadId");
}

std::string FormatCompletion(const std::vector<std::string>& etags) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("CompleteMultipartUpload");
  for (size_t i = 0; i < etags.size(); ++i) {
    pugi::xml_node part = root.append_child("Part");
    part.append_child("PartNumber").text() = i + 1;
    part.append_child("ETag").text() = etags[i].c_str();
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

bool IsCompletionResult(std::string_view text) {
  pugi::xml_document document;
  return !Parse(text, "CompleteMultipartUploadResult", &document).empty();
}

// Not with strptime(), whose names of months follow the locale.
int64_t ParseTimeMicros(const std::string& text) {
  static constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  std::tm t{};
  int millis = 0;
  std::array<char, 4> month{};
  if (std::sscanf(text.c_str(), "%*3s, %2d %3s %4d %2d:%2d:%2d", &t.tm_mday, month.data(),
                  &t.tm_year, &t.tm_hour, &t.tm_min, &t.tm_sec) == 6) {
    t.tm_mon = static_cast<int>(kMonths.find(month.data()) / 3 % 12) + 1;
  } else if (std::sscanf(text.c_str(), "%4d-%2d-%2dT%2d:%2d:%2d.%3d", &t.tm_year, &t.tm_mon,
                         &t.tm_mday, &t.tm_hour, &t.tm_min, &t.tm_sec, &millis) < 6) {
    return 0;
  }
  t.tm_year -= 1900;
  t.tm_mon -= 1;
  return (int64_t{timegm(&t)} * 1000 + millis) * 1000;
}

}  // namespace carbonlake::s3
