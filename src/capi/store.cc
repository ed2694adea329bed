#include "carbonlake/store.h"

#include <algorithm>

#include "capi/bridge.h"
#include "core/store/confinement.h"
#include "core/store/disk_cache.h"
#include "core/store/location.h"
#include "core/store/overlap.h"
#include "core/store/s3/patience.h"
#include "core/store/s3/s3_store.h"
#include "core/store/s3/server.h"

using namespace carbonlake;
using capi::Guard;

namespace {

std::string Text(const char* text) { return text != nullptr ? text : ""; }

const char* KeepLatestKey(std::string key) {
  static std::string latest;
  latest = std::move(key);
  return latest.c_str();
}

static_assert(static_cast<int>(s3::HostState::kHeldWithCancelPending) ==
              CL_HOST_HELD_WITH_CANCEL_PENDING);

cl_host_state (*host_state_check)();

}  // namespace

void cl_set_host_state_check(cl_host_state (*state)()) {
  host_state_check = state;
  s3::SetHostStateCheck([] { return static_cast<s3::HostState>(host_state_check()); });
}

cl_status cl_canonical_url(const char* url, const char** canonical) {
  return Guard([&] { *canonical = KeepLatestKey(s3::CanonicalUrl(url)); });
}

cl_status cl_confine(const char* key, const char** confined) {
  return Guard([&] { *confined = KeepLatestKey(Confine(ParseLocation(key).key)); });
}

void cl_plain_keys(char* text) {
  try {
    const std::string plain = PlainKeys(text);
    std::copy_n(plain.c_str(), plain.size() + 1, text);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): keys hold no secret.
  }
}

cl_status cl_check_endpoint(const char* endpoint) {
  return Guard([&] { s3::CheckEndpoint(endpoint); });
}

cl_status cl_server_key(const cl_server* server, const char* url, const char** key) {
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
        .credentials = s3::Credentials{Text(server->access_key_id), Text(server->secret_access_key),
                                       Text(server->session_token)},
        .use_environment = server->use_environment,
        .cache_scope = Text(server->cache_scope)};
    if (server->use_environment) s3::CaptureEnvironment();
    *key = KeepLatestKey(s3::RegisterServer(Text(server->name), std::move(imported), url));
  });
}

cl_status cl_set_disk_cache(const char* folder, uint64_t limit_bytes) {
  return Guard([&] { disk_cache::Configure(folder, limit_bytes); });
}

cl_status cl_folder_check_writable(const char* key) {
  return Guard([&] {
    if (ParseLocation(key).store->remote()) s3::CheckConditionalWrites(key);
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
    OverlapFor(objects.size(), [&](size_t i) { folder.store->Delete(objects[i].key); });
  });
}
