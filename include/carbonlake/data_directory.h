/* What the core has done to files in the data directory: see core/store/data_directory.h. */
#pragma once

#include "carbonlake/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* With `keep_journal`, the caller must keep taking the changes. */
cl_status cl_set_data_directory(const char* folder, bool keep_journal);

/*
 * Gives a key's path within the data directory, or NULL if backups do not copy it. That lasts until
 * the next call of this function.
 */
cl_status cl_backed_up_path(const char* key, const char** path);

/*
 * The relative path of the oldest file that this process has created or deleted, and that no call
 * has yet given; or NULL. It lasts until the next call.
 */
const char* cl_take_changed_file(void);

/* Counts every file under a local folder as changed. */
cl_status cl_note_changed_folder(const char* folder);

#ifdef __cplusplus
}
#endif
