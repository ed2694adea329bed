#include "core/store/s3/credentials.h"

#include <cstdlib>
#include <fstream>
#include <string_view>

#include "core/base/error.h"

namespace carbonlake::s3 {
namespace {

std::string Variable(const char* name, std::string otherwise = {}) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : std::move(otherwise);
}

std::string_view Trim(std::string_view text) {
  const size_t begin = text.find_first_not_of(" \t\r");
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(" \t\r") + 1 - begin);
}

Credentials ReadSection(const std::string& path, std::string_view section) {
  Credentials found;
  std::ifstream file(path);
  bool inside = false;
  for (std::string text; std::getline(file, text);) {
    const std::string_view line = Trim(text);
    const size_t equals = line.find('=');
    if (line.starts_with('[')) inside = Trim(line.substr(1, line.find(']') - 1)) == section;
    if (!inside || equals == std::string_view::npos) continue;
    const std::string_view name = Trim(line.substr(0, equals));
    const std::string_view value = Trim(line.substr(equals + 1));
    if (name == "aws_access_key_id") found.access_key_id = value;
    if (name == "aws_secret_access_key") found.secret_access_key = value;
    if (name == "aws_session_token") found.session_token = value;
  }
  return found;
}

struct Environment {
  Credentials credentials = {Variable("AWS_ACCESS_KEY_ID"), Variable("AWS_SECRET_ACCESS_KEY"),
                             Variable("AWS_SESSION_TOKEN")};
  std::string profile = Variable("AWS_PROFILE", "default");
  std::string credentials_file =
      Variable("AWS_SHARED_CREDENTIALS_FILE", Variable("HOME") + "/.aws/credentials");
  std::string config_file = Variable("AWS_CONFIG_FILE", Variable("HOME") + "/.aws/config");
};

const Environment& CapturedEnvironment() {
  static const Environment& environment = *new Environment;
  return environment;
}

}  // namespace

void CaptureEnvironment() { CapturedEnvironment(); }

Credentials EnvironmentCredentials() {
  const Environment& environment = CapturedEnvironment();
  const std::string& profile = environment.profile;
  Credentials found = environment.credentials;
  if (found.access_key_id.empty()) found = ReadSection(environment.credentials_file, profile);
  if (found.access_key_id.empty()) {
    found =
        ReadSection(environment.config_file, profile == "default" ? profile : "profile " + profile);
  }
  if (found.access_key_id.empty()) {
    throw Error(ErrorCode::kPermissionDenied,
                Cat("the server's environment has no AWS_ACCESS_KEY_ID, and \"",
                    environment.credentials_file, "\" has no key for profile \"", profile, '"'));
  }
  return found;
}

}  // namespace carbonlake::s3
