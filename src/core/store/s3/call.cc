#include "core/store/s3/call.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <random>

#include "core/base/error.h"
#include "core/store/overlap.h"
#include "core/store/s3/errors.h"
#include "core/store/s3/patience.h"
#include "core/store/s3/signature.h"
#include "core/store/s3/xml.h"

namespace carbonlake::s3 {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstBackoff{25};
constexpr milliseconds kLongestBackoff{5000};
constexpr milliseconds kCancelPoll{10};
constexpr milliseconds kCleanUpWait{1000};

// Ample for a page of a listing, or an error.
constexpr size_t kMaxDocumentBytes = size_t{16} << 20;

// The text would otherwise end its header and start another.
void CheckHeaders(const Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (std::any_of(value.begin(), value.end(), [](char c) { return c < ' ' || c > '~'; })) {
      throw Error(ErrorCode::kInvalidArgument,
                  Cat("the value for header \"", name, "\" holds a character that HTTP forbids"));
    }
  }
}

bool IsTransient(const Outcome& outcome) {
  const int status = outcome.response.status;
  if (status == 0) return !outcome.response.permanent;
  const std::string code = outcome.error_code();
  return status == 408 || status == 429 || (status >= 500 && status != 501) ||
         code == "ConditionalRequestConflict" || code == "OperationAborted" ||
         code == "RequestTimeout" || code == "InternalError" || code == "SlowDown" ||
         code == "IncompleteBody";
}

// A store may answer a range that is the whole object with status 200.
void CheckRange(const ByteRange& range, HttpResponse* response) {
  if (response->status / 100 != 2) return;
  const bool partial = response->status == 206;
  const std::string given = response->header("content-range");
  const bool placed =
      partial ? given.starts_with(Cat("bytes ", range.offset_bytes, '-')) : range.offset_bytes == 0;
  if (placed && response->body.size() == range.size_bytes) return;
  // A store cuts a range at the object's end, and would do so again.
  const uint64_t end_bytes = range.offset_bytes + response->body.size();
  if (placed && partial && given.ends_with(Cat('/', end_bytes))) {
    *response = {.status = 416, .body = "<Error><Code>InvalidRange</Code></Error>"};
    return;
  }
  *response = {.failure = "the store sent other bytes than those asked for"};
}

milliseconds Backoff(int attempts) {
  thread_local std::minstd_rand random(std::chrono::steady_clock::now().time_since_epoch().count());
  const milliseconds most =
      std::min(kFirstBackoff * (1 << std::min(attempts - 1, 16)), kLongestBackoff);
  return most / 2 + milliseconds(random() % (most.count() / 2 + 1));
}

}  // namespace

HttpRequest MakeRequest(const Operation& operation, std::string* path, std::string* query) {
  const Address& address = operation.address;
  const Server& server = *address.server;
  const std::string endpoint = !server.endpoint.empty()
                                   ? server.endpoint
                                   : Cat("https://s3.", server.region, ".amazonaws.com",
                                         server.region.starts_with("cn-") ? ".cn" : "");
  const size_t host_at = endpoint.find("://") + 3;
  // A certificate for *.host does not cover a name with more dots.
  const bool path_style = server.path_style || address.bucket.find('.') != std::string::npos;
  const std::string host = (path_style ? "" : address.bucket + ".") + endpoint.substr(host_at);
  *path = Cat(path_style ? "/" + address.bucket : "", '/',
              operation.on_bucket ? "" : UriEncode(address.path, true));
  query->clear();
  for (const auto& [name, value] : operation.query) {
    *query += Cat(query->empty() ? "" : "&", name, '=', UriEncode(value, false));
  }

  HttpRequest request{
      .method = operation.method,
      .url = Cat(endpoint.substr(0, host_at), host, *path, query->empty() ? "" : "?", *query),
      .headers = operation.headers,
      .body = operation.body,
      .ca_file = server.ca_file,
      .max_response_bytes = kMaxDocumentBytes,
      .stall_timeout = server.stall_timeout};
  request.headers["host"] = host;
  if (operation.body != nullptr) request.headers["content-type"] = "application/octet-stream";
  if (const auto& range = operation.range) {
    request.headers["range"] =
        Cat("bytes=", range->offset_bytes, '-', range->offset_bytes + range->size_bytes - 1);
    request.max_response_bytes += range->size_bytes;
  }
  return request;
}

std::string Outcome::error_code() const {
  // An object's own bytes come under 206, or under 200 with an ETag.
  const bool is_object =
      response.status == 206 || (response.status == 200 && !response.header("etag").empty());
  return is_object ? "" : ParseError(response.body).code;
}

bool Outcome::succeeded() const { return response.status / 100 == 2 && error_code().empty(); }

class Call::State final : public Exchange {
 public:
  explicit State(Operation given)
      : operation(std::move(given)),
        payload_hash_(Sha256Hex(operation.body ? std::string_view(*operation.body) : "")) {
    // The caller's thread reports what is wrong with these, in full.
    Prepare();
  }

  HttpRequest Prepare() override {
    const Server& server = *operation.address.server;
    const Credentials credentials =
        server.use_environment ? EnvironmentCredentials() : server.credentials;
    std::string path;
    std::string query;
    HttpRequest request = MakeRequest(operation, &path, &query);
    if (!credentials.access_key_id.empty()) {
      Sign({request.method, path, query, payload_hash_, server.region, std::time(nullptr)},
           credentials, &request.headers);
    }
    CheckHeaders(request.headers);
    return request;
  }

  std::optional<milliseconds> Conclude(HttpResponse response) noexcept override {
    const std::lock_guard lock(mutex);
    outcome.response = std::move(response);
    ++outcome.attempts;
    try {
      if (operation.range) CheckRange(*operation.range, &outcome.response);
      const bool transient = IsTransient(outcome);
      if (transient && outcome.attempts < operation.address.server->max_attempts) {
        return Backoff(outcome.attempts);
      }
      NoteStoreHealth(!transient);
    } catch (const std::bad_alloc&) {
      outcome.response = {.failure = "out of memory"};
    }
    done = true;
    ended.notify_all();
    return std::nullopt;
  }

  bool abandoned() const noexcept override { return dropped; }

  const Operation operation;
  std::atomic<bool> dropped{false};
  std::atomic<bool> done{false};
  std::mutex mutex;
  std::condition_variable ended;
  Outcome outcome;  // Constant once done.

 private:
  const std::string payload_hash_;
};

Call::Call(Operation operation) : state_(std::make_shared<State>(std::move(operation))) {
  StartExchange(state_);
}

Call::~Call() { state_->dropped = true; }

const Outcome& Call::Wait() const {
  if (!state_->done) AboutToWait();
  std::unique_lock lock(state_->mutex);
  if (state_->done) return state_->outcome;
  const auto start = std::chrono::steady_clock::now();
  do {
    CheckPatience(start, state_->operation.address.server->stall_timeout);
  } while (!state_->ended.wait_for(lock, kCancelPoll, [&] { return state_->done.load(); }));
  return state_->outcome;
}

const HttpResponse& Call::Require(std::string_view action) const {
  if (!Wait().succeeded()) throw Explain(action, state_->operation.address, state_->outcome);
  return state_->outcome.response;
}

void Call::Finish() const {
  std::unique_lock lock(state_->mutex);
  state_->ended.wait_for(lock, kCleanUpWait, [&] { return state_->done.load(); });
}

bool Call::done() const { return state_->done; }

bool Call::failed() const { return state_->done && !state_->outcome.succeeded(); }

}  // namespace carbonlake::s3
