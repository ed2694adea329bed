#include "core/store/s3/curl_library.h"

#include <dlfcn.h>

#include "core/base/error.h"

namespace carbonlake::s3 {
namespace {

void* Require(void* found) {
  if (found == nullptr) {
    throw Error(ErrorCode::kIo, Cat("could not load libcurl: ", dlerror()), "",
                "Object stores need libcurl 7.68 or later, which Debian has in libcurl4.");
  }
  return found;
}

CurlLibrary Load() {
  void* handle = Require(dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL));
  CurlLibrary curl{};
#define CARBONLAKE_CURL_FIND(name) \
  curl.name = reinterpret_cast<decltype(curl.name)>(Require(dlsym(handle, "curl_" #name)));
  CARBONLAKE_CURL_FUNCTIONS(CARBONLAKE_CURL_FIND)
#undef CARBONLAKE_CURL_FIND
  if (const CURLcode code = curl.global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK) {
    throw Error(ErrorCode::kIo, Cat("could not start libcurl: ", curl.easy_strerror(code)));
  }
  return curl;
}

}  // namespace

const CurlLibrary& Curl() {
  static const CurlLibrary curl = Load();
  return curl;
}

}  // namespace carbonlake::s3
