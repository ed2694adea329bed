#include "carbonlake/store.h"

#include <algorithm>

#include "capi/bridge.h"
#include "core/base/threads.h"
#include "core/store/disk_cache.h"
#include "core/store/location.h"
#include "core/store/s3/s3_store.h"
#include "core/store/s3/server.h"

using namespace carbonlake;
using capi::Guard;

namespace {

std::string Text(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

cl_status cl_check_endpoint(const char* endpoint) {
  return Guard([&] { s3::CheckEndpoint(endpoint); });
}

cl_status cl_server_key(const cl_server* server, const char* url, const char** key) {
  static std::string last;
  return Guard([&] {
    s3::Server imported{
        .endpoint = Text(server->endpoint),
        .region = Text(server->region),
        .path_style = server->path_style,
        .ca_file = Text(server->ca_file),
        .encryption = Text(server->encryption),
        .kms_key_id = Text(server->kms_key_id),
        .stall_timeout = std::chrono::seconds(server->timeout_seconds),
        .max_attempts = server->max_attempts,
        .credentials = {Text(server->access_key_id), Text(server->secret_access_key),
                        Text(server->session_token)},
        .use_environment = server->use_environment,
        .cache_scope = Text(server->cache_scope)};
    // Takes its copy of the environment on this thread.
    if (server->use_environment) s3::EnvironmentCredentials();
    last = s3::RegisterServer(Text(server->name), std::move(imported), url);
    *key = last.c_str();
  });
}

cl_status cl_set_disk_cache(const char* folder, uint64_t limit_bytes) {
  return Guard([&] { disk_cache::Configure(folder, limit_bytes); });
}

cl_status cl_folder_check_writable(const char* key) {
  return Guard([&] {
    if (s3::IsKey(key)) s3::CheckConditionalWrites(key);
  });
}

cl_status cl_folder_holds_data(const char* key, bool* out) {
  return Guard([&] {
    const Location folder = ParseLocation(key);
    const auto entries = folder.store->Children(folder.key).value_or(std::vector<FolderEntry>());
    *out = std::any_of(entries.begin(), entries.end(), [](const FolderEntry& entry) {
      return !entry.name.starts_with('.') && !entry.name.starts_with('_') &&
             entry.name != "lost+found";
    });
  });
}

cl_status cl_folder_remove(const char* key) {
  return Guard([&] {
    const Location folder = ParseLocation(key);
    const std::vector<ObjectInfo> objects = folder.store->List(folder.key, true, "");
    ParallelFor(objects.size(), MaxThreads(),
                [&](size_t i, int) { folder.store->Delete(objects[i].key); });
  });
}
