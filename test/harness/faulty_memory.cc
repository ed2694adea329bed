// Preloaded into a test server, fails the first allocation that is made from a place where none has
// failed yet. faulty_memory.py drives it. PostgreSQL's own allocations never fail, as it may end
// the session or the server when they do; nor do the dynamic linker's, which aborts.
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <new>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for the functions that we replace.
extern "C" void* __libc_malloc(size_t size_bytes);
extern "C" void* __libc_calloc(size_t count, size_t size_bytes);
extern "C" void* __libc_realloc(void* block, size_t size_bytes);
extern "C" void* __libc_memalign(size_t alignment, size_t size_bytes);
// NOLINTEND(bugprone-reserved-identifier)

namespace {

enum Shortage : int64_t { kNone, kPassing, kLasting };

constexpr int kPlaceBits = 22;

// The control file, which the test writes too.
struct Control {
  std::atomic<int64_t> shortage;
  int64_t one_place_in;
  std::atomic<int64_t> failures;
  std::array<std::atomic<bool>, size_t{1} << kPlaceBits> tried;
};

struct Range {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool Contains(uintptr_t address) const { return address >= begin && address < end; }
};

Control* control = nullptr;
Range server_code;
Range linker_code;

int NoteCode(dl_phdr_info* object, size_t, void*) {
  Range* range = server_code.end == 0                      ? &server_code
                 : object->dlpi_addr == getauxval(AT_BASE) ? &linker_code
                                                           : nullptr;
  for (int i = 0; range != nullptr && i < object->dlpi_phnum; ++i) {
    const auto& segment = object->dlpi_phdr[i];
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    range->begin = object->dlpi_addr + segment.p_vaddr;
    range->end = range->begin + segment.p_memsz;
  }
  return 0;
}

// Writes the stack to the server's log, and lets the signal end the process.
void ReportCrash(int number) {
  control->shortage = kNone;
  std::array<void*, 24> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

__attribute__((constructor)) void Attach() {
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT}) std::signal(number, ReportCrash);
  dl_iterate_phdr(NoteCode, nullptr);
  const char* path = std::getenv("FAULTY_MEMORY");
  const int fd = path != nullptr ? open(path, O_RDWR) : -1;
  void* mapped = mmap(nullptr, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) std::abort();
  control = static_cast<Control*>(mapped);
  close(fd);
}

// A place is the caller with the depth of the stack, which tells most paths to that caller apart.
__attribute__((always_inline)) inline bool Fails() {
  if (control == nullptr || control->shortage == kNone) return false;
  const auto caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const auto depth = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (server_code.Contains(caller) || linker_code.Contains(caller)) return false;
  if (control->failures == 0) {
    const uint64_t place = (caller ^ depth << 20) * 0x9e3779b97f4a7c15 >> (64 - kPlaceBits);
    if (place % control->one_place_in != 0 || control->tried[place].exchange(true)) return false;
  } else if (control->shortage == kPassing) {
    return false;
  }
  ++control->failures;
  errno = ENOMEM;
  return true;
}

void* OrThrow(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

}  // namespace

extern "C" {
void* malloc(size_t size) { return Fails() ? nullptr : __libc_malloc(size); }
void* calloc(size_t nmemb, size_t size) { return Fails() ? nullptr : __libc_calloc(nmemb, size); }
void* realloc(void* ptr, size_t size) { return Fails() ? nullptr : __libc_realloc(ptr, size); }

int posix_memalign(void** memptr, size_t alignment, size_t size) {
  void* block = Fails() ? nullptr : __libc_memalign(alignment, size);
  if (block == nullptr) return ENOMEM;
  *memptr = block;
  return 0;
}
}

void* operator new(size_t size) { return OrThrow(Fails() ? nullptr : __libc_malloc(size)); }
void operator delete(void* block) noexcept { std::free(block); }
