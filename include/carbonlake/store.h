/* Object stores. Every function that takes a location also takes a key that is made here. */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A NULL text is an empty one. */
typedef struct cl_server {
  const char* name; /* Tells this server, with these rights, from the others of the process. */
  const char* cache_scope; /* The same, among all processes that share the disk cache. */
  const char* endpoint;
  const char* region;
  bool path_style;
  const char* ca_file;
  const char* encryption;
  const char* kms_key_id;
  int timeout_seconds;
  int max_attempts;
  bool use_environment;
  const char* access_key_id;
  const char* secret_access_key;
  const char* session_token;
} cl_server;

typedef enum cl_host_state {
  CL_HOST_CANCELLABLE,
  CL_HOST_HELD, /* Cancels are ignored for now, so a wait for a store needs an end of its own. */
  CL_HOST_HELD_WITH_CANCEL_PENDING
} cl_host_state;

/* `state` is called from any thread, and may only read flags. */
void cl_set_host_state_check(cl_host_state (*state)(void));

cl_status cl_check_endpoint(const char* endpoint);

/* Each text that these three give lasts until the next call of any of them. */

/* Checks a user's URL, and gives its one spelling. No error repeats the URL. */
cl_status cl_canonical_url(const char* url, const char** canonical);

/* Defines a server, or replaces it, and gives the key of a URL on it. */
cl_status cl_server_key(const cl_server* server, const char* url, const char** key);

/* A key for the same place, through which no path in a log and no link leads outside it. */
cl_status cl_confine(const char* key, const char** confined);

/* Turns each key in a text into a plain path or URL, in place. */
void cl_plain_keys(char* text);

/* A limit of 0 turns the cache off. */
cl_status cl_set_disk_cache(const char* folder, uint64_t limit_bytes);

/* Fails unless commits in this folder could not overwrite each other. */
cl_status cl_folder_check_writable(const char* key);

/* Whether a folder has anything but names that start with a dot or an underscore, which are no
 * data. */
cl_status cl_folder_holds_data(const char* key, bool* out);

/* Deletes every object in a folder. */
cl_status cl_folder_remove(const char* key);

#ifdef __cplusplus
}
#endif
