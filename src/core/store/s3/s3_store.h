#pragma once

#include <memory>

#include "core/store/object_store.h"

namespace carbonlake::s3 {

// Serves the keys that RegisterServer() makes. A version is the object's ETag, in quotes; Read()
// also takes any other text for an object that is known never to change.
std::shared_ptr<ObjectStore> Store();

// Throws unless the store of `folder` refuses a PUT with If-None-Match to a key that is taken.
// Commits would otherwise overwrite each other. Asks once in each process.
void CheckConditionalWrites(const std::string& folder);

}  // namespace carbonlake::s3
