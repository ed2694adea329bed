#include "core/store/s3/http.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/store/s3/curl_library.h"

namespace carbonlake::s3 {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// Each is a descriptor, and PostgreSQL does not count them.
constexpr long kMaxConnections = 48;

// How soon an abandoned exchange is dropped.
constexpr milliseconds kBusyPoll{50};
constexpr milliseconds kIdlePoll{60'000};

constexpr long kBufferBytes = 256 << 10;

// More are ignored. An object can have a few dozen.
constexpr size_t kMaxHeaders = 1000;

bool IsPermanent(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
         code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
         code == CURLE_WRITE_ERROR;
}

// One attempt of an exchange.
class Transfer {
 public:
  explicit Transfer(std::shared_ptr<Exchange> exchange)
      : exchange_(std::move(exchange)),
        request_(exchange_->Prepare()),
        easy_(Curl().easy_init(), Curl().easy_cleanup),
        lines_(nullptr, Curl().slist_free_all) {
    if (easy_ == nullptr) throw std::bad_alloc();
    for (const auto& [name, value] : request_.headers) AddLine(Cat(name, ": ", value));
    AddLine("Expect:");  // Waiting for "100 Continue" would cost a round trip.
    Configure();
  }

  CURL* easy() const { return easy_.get(); }
  const std::shared_ptr<Exchange>& exchange() const { return exchange_; }

  HttpResponse Finish(CURLcode code) {
    long status = 0;
    Curl().easy_getinfo(easy(), CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_OK) {
      response_.status = static_cast<int>(status);
    } else if (code == CURLE_ABORTED_BY_CALLBACK) {
      response_.failure = Cat("the store was silent for ", request_.stall_timeout.count(), " s");
    } else if (response_.failure.empty()) {
      response_.failure = message_[0] != '\0' ? message_.data() : Curl().easy_strerror(code);
    }
    response_.permanent = IsPermanent(code);
    return std::move(response_);
  }

 private:
  void AddLine(const std::string& line) {
    curl_slist* head = Curl().slist_append(lines_.get(), line.c_str());
    if (head == nullptr) throw std::bad_alloc();
    if (lines_ == nullptr) lines_.reset(head);
  }

  template <typename T>
  void Set(CURLoption option, T value) {
    if (const CURLcode code = Curl().easy_setopt(easy(), option, value); code != CURLE_OK) {
      throw Error(ErrorCode::kIo, Curl().easy_strerror(code));
    }
  }

  void Configure() {
    Set(CURLOPT_URL, request_.url.c_str());
    Set(CURLOPT_PATH_AS_IS, 1L);
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_HTTPHEADER, lines_.get());
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_BUFFERSIZE, kBufferBytes);
    Set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(request_.stall_timeout.count()));
    Set(CURLOPT_NOPROGRESS, 0L);
    Set(CURLOPT_XFERINFOFUNCTION, &Transfer::CheckProgress);
    Set(CURLOPT_XFERINFODATA, this);
    Set(CURLOPT_ERRORBUFFER, message_.data());
    Set(CURLOPT_WRITEFUNCTION, &Transfer::TakeBody);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_HEADERFUNCTION, &Transfer::TakeHeader);
    Set(CURLOPT_HEADERDATA, this);
    if (!request_.ca_file.empty()) {
      Set(CURLOPT_CAINFO, request_.ca_file.c_str());
    }
    if (request_.method == "HEAD") Set(CURLOPT_NOBODY, 1L);
    if (request_.body != nullptr) {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body->size()));
      Set(CURLOPT_POSTFIELDS, request_.body->data());
    }
    Set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  }

  // libcurl's own limit is on an average, which notices a stall several seconds late.
  static int CheckProgress(void* self, curl_off_t /*to_receive*/, curl_off_t received_bytes,
                           curl_off_t /*to_send*/, curl_off_t sent_bytes) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    const curl_off_t moved_bytes = received_bytes + sent_bytes;
    if (std::exchange(transfer.moved_bytes_, moved_bytes) != moved_bytes) {
      transfer.moved_at_ = Clock::now();
    }
    return Clock::now() - transfer.moved_at_ > transfer.request_.stall_timeout ? 1 : 0;
  }

  // Returning less than was given ends the transfer.
  template <typename Take>
  static size_t Guard(void* self, size_t size_bytes, Take take) noexcept {
    try {
      return take(*static_cast<Transfer*>(self)) ? size_bytes : 0;
    } catch (const std::bad_alloc&) {
      return 0;
    }
  }

  static size_t TakeBody(char* data, size_t /*one*/, size_t size_bytes, void* self) {
    return Guard(self, size_bytes, [&](Transfer& transfer) {
      HttpResponse& response = transfer.response_;
      if (response.body.size() + size_bytes > transfer.request_.max_response_bytes) {
        response.failure = "the response is longer than it should be";
        return false;
      }
      response.body.append(data, size_bytes);
      return true;
    });
  }

  static size_t TakeHeader(char* data, size_t /*one*/, size_t size_bytes, void* self) {
    return Guard(self, size_bytes, [&](Transfer& transfer) {
      transfer.AddHeader({data, size_bytes});
      return true;
    });
  }

  void AddHeader(std::string_view line) {
    const size_t colon = line.find(':');
    const size_t begin = line.find_first_not_of(" \t\r\n", colon + 1);
    if (colon == std::string_view::npos || begin == std::string_view::npos) return;
    if (response_.headers.size() == kMaxHeaders) return;
    std::string name(line.substr(0, colon));
    for (char& letter : name) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
    const std::string value(line.substr(begin, line.find_last_not_of(" \t\r\n") + 1 - begin));
    if (name == "content-length" && request_.method != "HEAD") {
      const size_t claimed_bytes = std::strtoull(value.c_str(), nullptr, 10);
      response_.body.reserve(std::min(claimed_bytes, request_.max_response_bytes));
    }
    response_.headers[std::move(name)] = value;
  }

  const std::shared_ptr<Exchange> exchange_;
  const HttpRequest request_;
  HttpResponse response_;
  curl_off_t moved_bytes_ = 0;
  Clock::time_point moved_at_ = Clock::now();
  std::array<char, CURL_ERROR_SIZE> message_{};
  const std::unique_ptr<CURL, void (*)(CURL*)> easy_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines_;
};

class HttpThread {
 public:
  static HttpThread& Instance() {
    static HttpThread& thread = *new HttpThread;
    return thread;
  }

  void Schedule(std::shared_ptr<Exchange> exchange, milliseconds delay) {
    {
      const std::lock_guard lock(mutex_);
      waiting_.emplace(Clock::now() + delay, std::move(exchange));
    }
    curl_.multi_wakeup(multi_);
  }

 private:
  HttpThread() : curl_(Curl()), multi_(curl_.multi_init()) {
    if (multi_ == nullptr) throw std::bad_alloc();
    curl_.multi_setopt(multi_, CURLMOPT_MAXCONNECTS, kMaxConnections);
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      thread_ = std::thread([this] { Run(); });
    } catch (const std::system_error&) {
      // Reported below, once signals are back.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (!thread_.joinable()) throw Error(ErrorCode::kOutOfMemory, "could not start a thread");
    // Handlers run last first, so the thread ends before OpenSSL and the cache do.
    std::atexit([] { Instance().Stop(); });
  }

  void Stop() {
    stopping_ = true;
    curl_.multi_wakeup(multi_);
    thread_.join();
  }

  void Run() {
    while (!stopping_) {
      int unfinished = 0;
      curl_.multi_perform(multi_, &unfinished);
      Collect();
      const milliseconds wait = StartDue();
      curl_.multi_poll(multi_, nullptr, 0, static_cast<int>(wait.count()), nullptr);
    }
  }

  // Returns how long nothing more will be due.
  milliseconds StartDue() {
    while (std::ssize(running_) < kMaxConnections) {
      std::unique_lock lock(mutex_);
      const milliseconds longest = running_.empty() ? kIdlePoll : kBusyPoll;
      if (waiting_.empty()) return longest;
      const auto left = std::chrono::ceil<milliseconds>(waiting_.begin()->first - Clock::now());
      if (left.count() > 0) return std::min(left, longest);
      const auto due = waiting_.extract(waiting_.begin());
      lock.unlock();
      if (!due.mapped()->abandoned()) Start(due.mapped());
    }
    return kBusyPoll;
  }

  void Start(const std::shared_ptr<Exchange>& exchange) {
    try {
      CURL* easy = running_.emplace_back(std::make_unique<Transfer>(exchange))->easy();
      if (curl_.multi_add_handle(multi_, easy) == CURLM_OK) return;
      running_.pop_back();
      throw std::bad_alloc();
    } catch (const Error& error) {
      exchange->Conclude({.failure = error.message(), .permanent = true});
    } catch (const std::bad_alloc&) {
      exchange->Conclude({.failure = "out of memory", .permanent = true});
    }
  }

  void Collect() {
    int more = 0;
    while (const CURLMsg* message = curl_.multi_info_read(multi_, &more)) {
      const CURLcode code = message->data.result;
      const auto place = std::find_if(running_.begin(), running_.end(), [&](const auto& transfer) {
        return transfer->easy() == message->easy_handle;
      });
      const std::unique_ptr<Transfer> transfer = std::move(*place);
      running_.erase(place);
      curl_.multi_remove_handle(multi_, transfer->easy());
      Conclude(*transfer, code);
    }
    std::erase_if(running_, [&](const auto& transfer) {
      if (!transfer->exchange()->abandoned()) return false;
      curl_.multi_remove_handle(multi_, transfer->easy());
      return true;
    });
  }

  void Conclude(Transfer& transfer, CURLcode code) {
    Exchange& exchange = *transfer.exchange();
    try {
      if (const auto delay = exchange.Conclude(transfer.Finish(code))) {
        Schedule(transfer.exchange(), *delay);
      }
    } catch (const std::bad_alloc&) {
      exchange.Conclude({.failure = "out of memory", .permanent = true});
    }
  }

  const CurlLibrary& curl_;
  CURLM* const multi_;
  std::atomic<bool> stopping_{false};
  std::vector<std::unique_ptr<Transfer>> running_;
  std::mutex mutex_;
  std::multimap<Clock::time_point, std::shared_ptr<Exchange>> waiting_;  // Under mutex_.
  std::thread thread_;
};

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : std::string();
}

void StartExchange(std::shared_ptr<Exchange> exchange) {
  HttpThread::Instance().Schedule(std::move(exchange), milliseconds(0));
}

}  // namespace carbonlake::s3
