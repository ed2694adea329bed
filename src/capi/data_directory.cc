#include "carbonlake/data_directory.h"

#include <optional>
#include <string>

#include "capi/bridge.h"
#include "core/store/data_directory.h"
#include "core/store/location.h"

using namespace carbonlake;
using capi::Guard;

cl_status cl_set_data_directory(const char* folder, bool keep_journal) {
  return Guard([&] { data_directory::Configure(folder, keep_journal); });
}

cl_status cl_backed_up_path(const char* key, const char** path) {
  static std::optional<std::string> last;
  return Guard([&] {
    last = data_directory::RelativePath(key);
    *path = last ? last->c_str() : nullptr;
  });
}

const char* cl_take_changed_file(void) {
  static std::optional<std::string> taken;
  taken = data_directory::TakeChange();
  return taken ? taken->c_str() : nullptr;
}

cl_status cl_note_changed_folder(const char* folder) {
  return Guard([&] {
    const Location location = ParseLocation(folder);
    for (const ObjectInfo& file : location.store->List(location.key, /*recursive=*/true, "")) {
      data_directory::NoteChange(file.key);
    }
  });
}
