// One operation of the S3 API: signed, sent, and repeated with backoff while it may yet succeed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/store/object_store.h"
#include "core/store/s3/http.h"
#include "core/store/s3/server.h"

namespace carbonlake::s3 {

struct Operation {
  std::string method;
  Address address;
  bool on_bucket = false;  // Leaves the address's path out of the request, as a listing does.
  std::map<std::string, std::string> query;
  Headers headers;
  std::shared_ptr<const std::string> body;
  std::optional<ByteRange> range;  // A response of any other bytes counts as a fault.
};

// The first attempt of `operation`, not yet signed. `path` and `query` get those parts of its URL.
HttpRequest MakeRequest(const Operation& operation, std::string* path, std::string* query);

// An earlier attempt may have taken effect, even if `attempts` is 1: libcurl itself repeats a
// request whose kept-alive connection broke.
struct Outcome {
  HttpResponse response;
  int attempts = 0;

  // The <Code> of an error, which completing an upload may send under status 200.
  std::string error_code() const;
  bool succeeded() const;
};

// Destroying a call that has not ended abandons it. Thread-safe.
class Call {
 public:
  explicit Call(Operation operation);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  // Throws as CheckPatience() does. The result lasts as the call does.
  const Outcome& Wait() const;

  // As Wait(), but throws unless the operation succeeded. `action` is a verb, such as "read".
  const HttpResponse& Require(std::string_view action) const;

  // For cleaning up after a failure or a cancel: waits a moment for the end, whatever the host
  // says.
  void Finish() const;

  // Whether Wait() would return at once.
  bool done() const;

  // Whether it has ended without success.
  bool failed() const;

 private:
  class State;
  const std::shared_ptr<State> state_;
};

}  // namespace carbonlake::s3
