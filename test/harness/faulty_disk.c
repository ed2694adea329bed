/*
 * Preloaded into a test server, makes the nth system call on one folder fail, and traces what would
 * be lost if the power failed. faulty_disk.py drives it.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum Fault { FAULT_OFF, FAULT_NONE, FAULT_ERROR, FAULT_FULL, FAULT_CRASH };

/* The control file, which the test maps too. */
static struct Control {
  int64_t fault;
  int64_t at_call;
  int64_t calls;
} * control;

/* A copy, because PostgreSQL writes its process title over the first environment. */
static char root[PATH_MAX / 2];
static char watched[PATH_MAX];

__attribute__((constructor)) static void attach(void) {
  char path[PATH_MAX];
  snprintf(root, sizeof(root), "%s", getenv("FAULTY_DISK"));
  snprintf(watched, sizeof(watched), "%s/disk", root);
  snprintf(path, sizeof(path), "%s/control", root);
  int fd = REAL(open)(path, O_RDWR);
  void* mapped = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) abort();
  REAL(close)(fd);
  control = mapped;
}

static bool is_watched(const char* path) {
  return control != NULL && control->fault != FAULT_OFF &&
         strncmp(path, watched, strlen(watched)) == 0;
}

static bool is_watched_fd(int fd, char* path) {
  char entry[32];
  if (control == NULL || control->fault == FAULT_OFF) return false;
  snprintf(entry, sizeof(entry), "/proc/self/fd/%d", fd);
  ssize_t size = readlink(entry, path, PATH_MAX - 1);
  path[size < 0 ? 0 : size] = '\0';
  return is_watched(path);
}

static void trace(const char* event, const char* path) {
  char file[PATH_MAX];
  struct stat status = {0};
  REAL(stat)(path, &status);
  snprintf(file, sizeof(file), "%s/trace", root);
  int fd = REAL(open)(file, O_WRONLY | O_APPEND);
  if (dprintf(fd, "%s %ju %s\n", event, (uintmax_t)status.st_ino, path) < 0) abort();
  REAL(close)(fd);
}

/* Counts a call. True, with errno set, if it must fail. A disk that is full stays so. */
static bool fails(bool takes_space) {
  int64_t call = __atomic_fetch_add(&control->calls, 1, __ATOMIC_SEQ_CST);
  if (control->fault == FAULT_CRASH && call >= control->at_call) raise(SIGKILL);
  if (control->fault == FAULT_NONE) {
    trace(takes_space ? "growing" : "call", "-");
    return false;
  }
  bool full = control->fault == FAULT_FULL;
  bool failing = full ? takes_space && call >= control->at_call : call == control->at_call;
  if (failing) errno = full ? ENOSPC : EIO;
  return failing;
}

int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = (flags & O_CREAT) ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  if (!is_watched(path)) return REAL(open)(path, flags, mode);
  if (fails(flags & O_CREAT)) return -1;
  int fd = REAL(open)(path, flags, mode);
  if (fd >= 0 && (flags & O_CREAT)) trace("name", path);
  return fd;
}

/* The store opens the table's folder first, so only the step that creates a file is new. */
int openat(int folder, const char* name, int flags, ...) {
  char path[PATH_MAX];
  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = (flags & O_CREAT) ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  if (!(flags & O_CREAT) || !is_watched_fd(folder, path))
    return REAL(openat)(folder, name, flags, mode);
  if (fails(true)) return -1;
  int fd = REAL(openat)(folder, name, flags, mode);
  if (fd >= 0 && is_watched_fd(fd, path)) trace("name", path);
  return fd;
}

/* A network file system may report a failed write only now. The descriptor is closed regardless. */
int close(int fd) {
  char path[PATH_MAX];
  bool was_written = is_watched_fd(fd, path) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
  int result = REAL(close)(fd);
  return was_written && fails(true) ? -1 : result;
}

ssize_t write(int fd, const void* bytes, size_t size) {
  char path[PATH_MAX];
  if (is_watched_fd(fd, path)) {
    if (fails(true)) return -1;
    trace("write", path);
  }
  return REAL(write)(fd, bytes, size);
}

ssize_t pread(int fd, void* bytes, size_t size, off_t offset) {
  char path[PATH_MAX];
  return is_watched_fd(fd, path) && fails(false) ? -1 : REAL(pread)(fd, bytes, size, offset);
}

/* Only pretends, as the test decides what is lost. */
int fsync(int fd) {
  char path[PATH_MAX];
  if (!is_watched_fd(fd, path)) return 0;
  if (fails(true)) return -1;
  trace("sync", path);
  return 0;
}

int link(const char* from, const char* to) {
  if (!is_watched(to)) return REAL(link)(from, to);
  if (fails(true) || REAL(link)(from, to) != 0) return -1;
  trace("name", to);
  return 0;
}

int mkdir(const char* path, mode_t mode) {
  if (!is_watched(path)) return REAL(mkdir)(path, mode);
  if (fails(true) || REAL(mkdir)(path, mode) != 0) return -1;
  trace("name", path);
  return 0;
}

/* Keeps the file under its inode's number, since a crash may bring it back. */
int unlink(const char* path) {
  char kept[PATH_MAX];
  struct stat status;
  if (!is_watched(path)) return REAL(unlink)(path);
  if (fails(false) || REAL(stat)(path, &status) != 0) return -1;
  snprintf(kept, sizeof(kept), "%s/trash/%ju", root, (uintmax_t)status.st_ino);
  REAL(link)(path, kept);
  trace("unlink", path);
  return REAL(unlink)(path);
}

int stat(const char* path, struct stat* status) {
  return is_watched(path) && fails(false) ? -1 : REAL(stat)(path, status);
}

int access(const char* path, int mode) {
  return is_watched(path) && fails(false) ? -1 : REAL(access)(path, mode);
}

/* Of a listing's calls only the last counts, where a failure looks most like the end. */
struct dirent* readdir(DIR* folder) {
  char path[PATH_MAX];
  struct dirent* entry = REAL(readdir)(folder);
  int error = errno;
  if (entry != NULL || !is_watched_fd(dirfd(folder), path) || !fails(false)) errno = error;
  return entry;
}

DIR* opendir(const char* path) {
  return is_watched(path) && fails(false) ? NULL : REAL(opendir)(path);
}
