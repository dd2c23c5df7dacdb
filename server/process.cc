#include "server/process.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "core/status.h"
#include "server/store/files.h"

namespace loopwise {
namespace {

// The allocator keeps freed blocks up to some size, for each of its arenas. That size is a small
// share of the memory limit, between glibc's own default and the most that it allows.
constexpr int64_t kLimitPerReusedBlock = 128;
constexpr int64_t kLeastReusedBlock = 128 << 10;
constexpr int64_t kLargestReusedBlock = 32 << 20;

int stop_signals = -1;
pid_t parent = 0;
std::string temporary_folder;

void RemoveTemporaryFolder() {
  std::error_code ignored;
  if (!temporary_folder.empty()) std::filesystem::remove_all(temporary_folder, ignored);
}

}  // namespace

void PrepareProcess(int64_t max_memory_bytes) {
  parent = getppid();
  umask(S_IRWXG | S_IRWXO);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // a file-size limit is a full disk, not a reason to die
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  stop_signals = signalfd(-1, &signals, SFD_CLOEXEC);
  // Large steps and write buffers then reuse their memory, rather than fault it in each time.
  const auto reused = static_cast<int>(
      std::clamp(max_memory_bytes / kLimitPerReusedBlock, kLeastReusedBlock, kLargestReusedBlock));
  mallopt(M_MMAP_THRESHOLD, reused);
  mallopt(M_TRIM_THRESHOLD, 2 * reused);
  // Otherwise a thread's heap grows by a system call for each page, which stalls the other threads.
  mallopt(M_TOP_PAD, 2 * reused);
  // Each client takes a descriptor.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

absl::Status LockDataFolder(const std::string& path) {
  LOOPWISE_RETURN_IF_ERROR(Within("--data_dir: ", CreateFolder(path)));
  const int lock = open((path + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (lock < 0) return absl::ErrnoToStatus(errno, "--data_dir: cannot write in " + path);
  // A server that was just killed may still be letting go.
  for (int tries = 0; tries < 50; ++tries) {
    if (flock(lock, LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
    if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, "--data_dir: cannot lock " + path);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return absl::AlreadyExistsError("--data_dir: " + path + " is in use by another server");
}

absl::StatusOr<std::string> MakeTemporaryFolder() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "loopwise-XXXXXX";
  // A socket's path must fit in it.
  if (error || path.size() + 16 > sizeof(sockaddr_un::sun_path)) path = "/tmp/loopwise-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot create " + path);
  temporary_folder = path;
  return path;
}

void WaitForStop(bool follow_parent) {
  std::array<pollfd, 2> watched = {
      {{.fd = stop_signals, .events = POLLIN}, {.fd = follow_parent ? STDIN_FILENO : -1}}};
  // A forked child of the parent may keep the pipe open, so the parent is watched as well.
  while (poll(watched.data(), watched.size(), follow_parent ? 250 : -1) <= 0) {
    if (follow_parent && getppid() != parent) break;
  }
  std::thread([] {
    std::this_thread::sleep_for(std::chrono::seconds(4));
    RemoveTemporaryFolder();
    _exit(0);
  }).detach();
}

void Exit(int code) {
  RemoveTemporaryFolder();
  std::exit(code);
}

}  // namespace loopwise
