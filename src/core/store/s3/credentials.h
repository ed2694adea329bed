#pragma once

#include <string>

namespace carbonlake::s3 {

// Without an access key, requests are not signed.
struct Credentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
};

// Copies the variables that EnvironmentCredentials() needs. Call it first, on the host's thread, as
// the host may call setenv().
void CaptureEnvironment();

// Those in AWS_ACCESS_KEY_ID and its fellows, or else in the profile AWS_PROFILE of the shared
// credentials file or the shared config file, as they are now. Throws if there are none.
Credentials EnvironmentCredentials();

}  // namespace carbonlake::s3
