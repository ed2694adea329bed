// HTTP exchanges, many at once over kept-alive connections. One thread runs them all.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace carbonlake::s3 {

// By lowercase name.
using Headers = std::map<std::string, std::string>;

struct HttpRequest {
  std::string method;
  std::string url;  // Sent as it is.
  Headers headers;
  std::shared_ptr<const std::string> body;  // May be null.
  std::string ca_file;                      // Empty for the system's certificates.
  size_t max_response_bytes = 0;
  std::chrono::seconds stall_timeout{0};
};

struct HttpResponse {
  int status = 0;  // 0 unless a whole response came.
  Headers headers;
  std::string body;

  std::string failure;     // Why there is no status.
  bool permanent = false;  // The failure would recur, as with a bad certificate.

  // Empty if it is missing.
  std::string header(const std::string& name) const;
};

// A request and its repeats. All three functions run on the HTTP thread, and must be quick.
class Exchange {
 public:
  virtual ~Exchange() = default;

  // The next attempt.
  virtual HttpRequest Prepare() = 0;

  // Takes an attempt's response, and returns how long to wait before another, if there is to be
  // one. An exception from Prepare() arrives as a permanent failure.
  virtual std::optional<std::chrono::milliseconds> Conclude(HttpResponse response) noexcept = 0;

  // If nobody wants the response any more, the exchange is dropped without being concluded.
  virtual bool abandoned() const noexcept = 0;
};

// Thread-safe.
void StartExchange(std::shared_ptr<Exchange> exchange);

}  // namespace carbonlake::s3
