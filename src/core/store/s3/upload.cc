#include "core/store/s3/upload.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/store/s3/xml.h"

namespace carbonlake::s3 {
namespace {

// S3 takes at most 10,000 parts, and all but the last of at least 5 MiB. Parts grow by this much
// after each thousand.
constexpr size_t kPartBytes = size_t{5} << 20;
constexpr size_t kPartsPerSize = 1000;
constexpr size_t kMaxParts = 10'000;
constexpr size_t kMaxPartsInFlight = 4;

constexpr size_t PartBytes(size_t index) { return kPartBytes * (1 + index / kPartsPerSize); }

constexpr uint64_t MaxUploadBytes() {
  uint64_t total_bytes = 0;
  for (size_t index = 0; index < kMaxParts; ++index) total_bytes += PartBytes(index);
  return total_bytes;
}

static_assert(MaxUploadBytes() > uint64_t{256} << 30, "four times the largest file_size must fit");

class Upload final : public ObjectWriter {
 public:
  explicit Upload(std::string key) : key_(std::move(key)), address_(Resolve(key_)) {}

  ~Upload() override {
    in_flight_.clear();
    if (upload_id_.empty()) return;
    try {
      Call({.method = "DELETE", .address = address_, .query = {{"uploadId", upload_id_}}}).Finish();
    } catch (const std::exception&) {
      // The parts stay, unseen, until the bucket's lifecycle rule removes them.
    }
  }

  void Append(std::string_view bytes) override {
    size_bytes_ += bytes.size();
    while (!bytes.empty()) {
      if (part_.size() == part_bytes()) SendPart();
      const size_t taken = std::min(bytes.size(), part_bytes() - part_.size());
      part_ += bytes.substr(0, taken);
      bytes.remove_prefix(taken);
      reservation_.Resize(part_.capacity() + in_flight_.size() * part_bytes());
    }
  }

  ObjectInfo Finish(bool /*durable*/) override {
    if (upload_id_.empty()) {
      Call(PutOperation(address_, std::move(part_))).Require("write");
    } else {
      SendPart();
      while (!in_flight_.empty()) AwaitPart();
      Complete();
    }
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return {key_, size_bytes_, std::chrono::duration_cast<std::chrono::microseconds>(now).count()};
  }

 private:
  size_t num_parts() const { return etags_.size() + in_flight_.size(); }
  size_t part_bytes() const { return PartBytes(num_parts()); }

  [[noreturn]] void Fail(std::string_view cause) const {
    throw Error(ErrorCode::kIo, Cat("could not write \"", address_.url(), "\": ", cause));
  }

  bool HasLanded() const {
    const Call head({.method = "HEAD", .address = address_});
    const Outcome& outcome = head.Wait();
    return outcome.succeeded() && outcome.response.header("content-length") == Cat(size_bytes_);
  }

  void Begin() {
    Operation operation = PutOperation(address_, "");
    operation.method = "POST";
    operation.query = {{"uploads", ""}};
    upload_id_ = ParseUploadId(Call(std::move(operation)).Require("write").body);
    if (upload_id_.empty()) Fail("the store gave the upload no ID");
  }

  void SendPart() {
    if (upload_id_.empty()) Begin();
    const size_t allowed =
        std::clamp<size_t>(MemoryLimit() / 16 / part_bytes(), 1, kMaxPartsInFlight);
    while (in_flight_.size() >= allowed) AwaitPart();
    in_flight_.emplace_back(
        Operation{.method = "PUT",
                  .address = address_,
                  .query = {{"partNumber", Cat(num_parts() + 1)}, {"uploadId", upload_id_}},
                  .body = std::make_shared<const std::string>(std::exchange(part_, {}))});
    part_.reserve(part_bytes());
  }

  void AwaitPart() {
    etags_.push_back(in_flight_.front().Require("write").header("etag"));
    in_flight_.pop_front();
  }

  void Complete() {
    const Call call({.method = "POST",
                     .address = address_,
                     .query = {{"uploadId", upload_id_}},
                     .body = std::make_shared<const std::string>(FormatCompletion(etags_))});
    // Status 200 is sent before the work is done, so only the document tells. And if the reply to
    // an earlier attempt was lost, the upload is gone and the object is there.
    const Outcome& outcome = call.Wait();
    const bool unclear = outcome.succeeded() ? !IsCompletionResult(outcome.response.body)
                                             : outcome.error_code() == "NoSuchUpload";
    if (!unclear) {
      call.Require("write");
    } else if (!HasLanded()) {
      Fail("the store did not complete the upload");
    }
    upload_id_.clear();
  }

  const std::string key_;
  Address address_;
  uint64_t size_bytes_ = 0;
  std::string part_;
  std::string upload_id_;  // While an upload in parts is open.
  std::deque<Call> in_flight_;
  std::vector<std::string> etags_;
  MemoryReservation reservation_;
};

}  // namespace

Operation PutOperation(const Address& address, std::string bytes) {
  const Server& server = *address.server;
  Operation operation{.method = "PUT",
                      .address = address,
                      .body = std::make_shared<const std::string>(std::move(bytes))};
  if (!server.encryption.empty())
    operation.headers["x-amz-server-side-encryption"] = server.encryption;
  if (!server.kms_key_id.empty()) {
    operation.headers["x-amz-server-side-encryption-aws-kms-key-id"] = server.kms_key_id;
  }
  return operation;
}

std::unique_ptr<ObjectWriter> StartUpload(const std::string& key) {
  return std::make_unique<Upload>(key);
}

}  // namespace carbonlake::s3
