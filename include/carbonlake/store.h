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

cl_status cl_check_endpoint(const char* endpoint);

/*
 * Defines a server, or replaces it, and gives the key of an s3:// or s3a:// URL on it. That lasts
 * until the next call of this function.
 */
cl_status cl_server_key(const cl_server* server, const char* url, const char** key);

/* A limit of 0 turns the cache off. */
cl_status cl_set_disk_cache(const char* folder, uint64_t limit_bytes);

/* Fails unless commits in this folder could not overwrite each other. */
cl_status cl_folder_check_writable(const char* key);

/* Whether a folder has anything but names that start with a dot or an underscore. */
cl_status cl_folder_holds_data(const char* key, bool* out);

/* Deletes every object in a folder. */
cl_status cl_folder_remove(const char* key);

#ifdef __cplusplus
}
#endif
