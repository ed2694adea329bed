#include "core/store/s3/s3_store.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>

#include "core/base/error.h"
#include "core/store/s3/blocks.h"
#include "core/store/s3/upload.h"
#include "core/store/s3/xml.h"

namespace carbonlake::s3 {
namespace {

// Readers and vacuums pass over names that start with an underscore.
constexpr std::string_view kProbeName = "_carbonlake_probe";

// Some stores leave the quotes out of a listing's ETags.
std::string Quoted(const std::string& etag) {
  return etag.ends_with('"') ? etag : Cat('"', etag, '"');
}

Operation ConditionalPut(const Address& address, std::string_view bytes) {
  Operation put = PutOperation(address, std::string(bytes));
  put.headers["if-none-match"] = "*";
  return put;
}

// Keys are relative to the bucket. Each list is in the store's own order. The result has a token
// only if pages are left.
ListPage ListPages(Address folder, bool recursive, const std::string& start_after,
                   size_t max_pages = SIZE_MAX) {
  if (!folder.path.empty() && !folder.path.ends_with('/')) folder.path += '/';
  Operation list{.method = "GET",
                 .address = folder,
                 .on_bucket = true,
                 .query = {{"list-type", "2"}, {"encoding-type", "url"}, {"prefix", folder.path}}};
  if (!recursive) list.query["delimiter"] = "/";
  if (!start_after.empty()) list.query["start-after"] = start_after;
  ListPage all;
  for (size_t pages = 1;; ++pages) {
    std::optional<ListPage> page = ParseListPage(Call(list).Require("list").body);
    if (!page || (page->next_token && page->next_token == all.next_token)) {
      throw Error(ErrorCode::kIo,
                  Cat("could not list \"", folder.url(), "\": the response is not a listing"), "",
                  "Check the server's options \"endpoint\" and \"url_style\".");
    }
    // Consoles mark a folder with an empty object.
    std::copy_if(page->objects.begin(), page->objects.end(), std::back_inserter(all.objects),
                 [&](const ObjectInfo& object) {
                   return object.key.starts_with(folder.path) && !object.key.ends_with('/');
                 });
    std::copy_if(page->folders.begin(), page->folders.end(), std::back_inserter(all.folders),
                 [&](const std::string& name) {
                   return name.starts_with(folder.path) && name.size() > folder.path.size() + 1;
                 });
    all.next_token = page->next_token;
    if (!all.next_token || pages == max_pages) return all;
    list.query["continuation-token"] = *all.next_token;
  }
}

std::vector<ObjectInfo> InKeyOrder(const Address& folder, std::vector<ObjectInfo> objects) {
  for (ObjectInfo& object : objects) {
    object.key.insert(0, folder.root);
    object.version = Quoted(object.version);
  }
  // Directory buckets list in no order.
  std::sort(objects.begin(), objects.end(),
            [](const ObjectInfo& a, const ObjectInfo& b) { return a.key < b.key; });
  return objects;
}

class S3Store final : public ObjectStore {
 public:
  std::optional<ObjectInfo> Stat(const std::string& key) override {
    const Address address = Resolve(key);
    if (address.path.empty()) return std::nullopt;
    const Call head({.method = "HEAD", .address = address});
    const int status = head.Wait().response.status;
    if (status == 404) return std::nullopt;
    // The reply to a HEAD has no body to say what is wrong.
    if (status / 100 == 3 || status / 100 == 4) {
      Call({.method = "GET", .address = address, .range = ByteRange{0, 1}}).Require("read");
    }
    const HttpResponse& response = head.Require("read");
    return ObjectInfo{key, std::strtoull(response.header("content-length").c_str(), nullptr, 10),
                      ParseTimeMicros(response.header("last-modified")),
                      Quoted(response.header("etag"))};
  }

  void ReadAt(const std::string& key, uint64_t offset_bytes, std::span<char> out) override {
    if (out.empty()) return;
    const Call get(
        {.method = "GET", .address = Resolve(key), .range = ByteRange{offset_bytes, out.size()}});
    get.Require("read").body.copy(out.data(), out.size());
  }

  void Read(const ObjectInfo& object, uint64_t offset_bytes, std::span<char> out,
            StoreCounters* counters) override {
    ReadBlocks(object, offset_bytes, out, counters);
  }

  std::shared_ptr<void> Hold(const std::string& /*key*/) override { return HoldBlocks(); }

  bool remote() const override { return true; }

  void Prefetch(const ObjectInfo& object, std::span<const ByteRange> ranges,
                StoreCounters* counters) override {
    PrefetchBlocks(object, ranges, counters);
  }

  std::vector<ObjectInfo> List(const std::string& folder, bool recursive,
                               const std::string& start_after) override {
    const Address address = Resolve(folder);
    const std::string after = start_after.empty() ? "" : Resolve(start_after).path;
    return InKeyOrder(address, ListPages(address, recursive, after).objects);
  }

  std::optional<std::vector<ObjectInfo>> ListIfShort(const std::string& folder) override {
    const Address address = Resolve(folder);
    ListPage first = ListPages(address, /*recursive=*/false, "", /*max_pages=*/1);
    if (first.next_token) return std::nullopt;
    return InKeyOrder(address, std::move(first.objects));
  }

  std::optional<std::vector<FolderEntry>> Children(const std::string& folder) override {
    const Address address = Resolve(JoinKey(folder, ""));
    const ListPage all = ListPages(address, false, "");
    const size_t prefix_bytes = address.path.size();
    std::vector<FolderEntry> entries;
    for (const ObjectInfo& object : all.objects)
      entries.push_back({object.key.substr(prefix_bytes)});
    for (const std::string& name : all.folders) {
      entries.push_back({name.substr(prefix_bytes, name.size() - prefix_bytes - 1), true});
    }
    if (entries.empty()) return std::nullopt;
    std::sort(entries.begin(), entries.end(),
              [](const FolderEntry& a, const FolderEntry& b) { return a.name < b.name; });
    return entries;
  }

  std::unique_ptr<ObjectWriter> Create(const std::string& key) override { return StartUpload(key); }

  // If an attempt's reply was lost, the key may be taken by that very attempt. Each commit's bytes
  // are unique, so they tell.
  bool PutIfAbsent(const std::string& key, std::string_view bytes) override {
    const Call put(ConditionalPut(Resolve(key), bytes));
    const Outcome& outcome = put.Wait();
    if (outcome.succeeded()) return true;
    if (const int status = outcome.response.status; status == 412 || status / 100 != 4) {
      if (const std::optional<ObjectInfo> object = Stat(key)) {
        return object->size_bytes == bytes.size() && ReadObject(*this, *object) == bytes;
      }
    }
    put.Require("write");
    return true;
  }

  void Delete(const std::string& key) override {
    const Call remove({.method = "DELETE", .address = Resolve(key)});
    if (remove.Wait().error_code() != "NoSuchKey") remove.Require("delete");
  }
};

}  // namespace

std::shared_ptr<ObjectStore> Store() {
  static const auto& store = *new std::shared_ptr<ObjectStore>(std::make_shared<S3Store>());
  return store;
}

void CheckConditionalWrites(const std::string& folder) {
  static std::mutex mutex;
  static std::set<std::string> checked;
  const Address probe = Resolve(JoinKey(folder, kProbeName));
  const std::string store =
      Cat(probe.server->endpoint, ' ', probe.server->cache_scope, ' ', probe.bucket);
  const std::lock_guard lock(mutex);
  if (checked.contains(store)) return;
  // The probe stays, so the first of these is usually refused already.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Call put(ConditionalPut(probe, ""));
    const int status = put.Wait().response.status;
    if (status == 412) return void(checked.insert(store));
    if (status != 501) put.Require("write");
  }
  throw Error(ErrorCode::kUnsupported,
              Cat("cannot write to \"", PublicUrl(folder), "\": the store ignores If-None-Match"),
              "Without conditional writes, two commits could overwrite each other.",
              "Its tables can still be read. A newer release of the store may honour the header.");
}

}  // namespace carbonlake::s3
