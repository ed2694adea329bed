#pragma once

#include <memory>
#include <string>

#include "core/store/object_store.h"
#include "core/store/s3/call.h"

namespace carbonlake::s3 {

// A PUT of a whole new object, with the server's encryption options.
Operation PutOperation(const Address& address, std::string bytes);

// Sends an object in parts while it is written, and holds just a few of them.
std::unique_ptr<ObjectWriter> StartUpload(const std::string& key);

}  // namespace carbonlake::s3
