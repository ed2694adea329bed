// libcurl, loaded when it is first needed. With its thirty or so dependencies it takes longer to
// load than a lookup takes, and most backends never use it.
#pragma once

#include <curl/curl.h>

namespace carbonlake::s3 {

#define CARBONLAKE_CURL_FUNCTIONS(F) \
  F(global_init)                     \
  F(easy_init)                       \
  F(easy_setopt)                     \
  F(easy_getinfo)                    \
  F(easy_strerror)                   \
  F(easy_cleanup)                    \
  F(slist_append)                    \
  F(slist_free_all)                  \
  F(multi_init)                      \
  F(multi_setopt)                    \
  F(multi_add_handle)                \
  F(multi_remove_handle)             \
  F(multi_perform)                   \
  F(multi_poll)                      \
  F(multi_wakeup)                    \
  F(multi_info_read)

struct CurlLibrary {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define CARBONLAKE_CURL_MEMBER(name) decltype(&curl_##name) name;
  CARBONLAKE_CURL_FUNCTIONS(CARBONLAKE_CURL_MEMBER)
#undef CARBONLAKE_CURL_MEMBER
};

// Throws if the library is not installed. Thread-safe.
const CurlLibrary& Curl();

}  // namespace carbonlake::s3
