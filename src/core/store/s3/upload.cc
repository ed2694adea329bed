#include "core/store/s3/upload.h"

#include <algorithm>
#include <chrono>
#include <deque>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/store/s3/xml.h"

namespace carbonlake::s3 {
namespace {

// S3 takes at most 10,000 parts, and all but the last of at least 5 MiB. Parts grow by this much
// after each thousand, which reaches 275 GiB.
constexpr size_t kPartBytes = size_t{5} << 20;
constexpr size_t kPartsPerSize = 1000;
constexpr size_t kMaxPartsInFlight = 4;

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
  size_t part_bytes() const { return kPartBytes * (1 + num_parts() / kPartsPerSize); }

  void Begin() {
    Operation operation = PutOperation(address_, "");
    operation.method = "POST";
    operation.query = {{"uploads", ""}};
    upload_id_ = ParseUploadId(Call(std::move(operation)).Require("write").body);
    if (upload_id_.empty()) {
      throw Error(ErrorCode::kIo,
                  Cat("could not write \"", address_.url(), "\": the store gave the upload no ID"));
    }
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
    // If the reply to an earlier attempt was lost, the upload is gone and the object is there.
    const Outcome& outcome = call.Wait();
    const bool landed =
        outcome.error_code() == "NoSuchUpload" &&
        Call({.method = "HEAD", .address = address_}).Wait().response.header("content-length") ==
            Cat(size_bytes_);
    if (!landed) call.Require("write");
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
