#pragma once

#include <string_view>

#include "core/base/error.h"
#include "core/store/s3/call.h"

namespace carbonlake::s3 {

// Says why an operation failed. It repeats none of the store's own text but a code and a region,
// since stores quote the request, with its key and token.
Error Explain(std::string_view action, const Address& address, const Outcome& outcome);

}  // namespace carbonlake::s3
