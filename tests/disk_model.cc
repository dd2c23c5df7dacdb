// Preloaded into a server, this keeps what a real disk would keep through a power cut, and nothing
// else: each file as it was when it was last synced, and likewise each folder's list of names.
// tests/e2e/power.py rebuilds a data folder from that.
//
// In the folder that LOOPWISE_TEST_DISK names, INODE.synced is a file's contents, or a folder's
// entries as lines "INODE d|f NAME". While a file `slow` is there, syncs of RocksDB's logs wait.
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>
#include <thread>

namespace {

namespace fs = std::filesystem;

// The hard link keeps a file's number from being used again once it is deleted.
std::string InodeOf(const fs::path& path, const fs::path& disk) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "0";
  std::string inode = std::to_string(status.st_ino);
  std::error_code ignored;
  fs::create_hard_link(path, disk / (inode + ".pin"), ignored);
  return inode;
}

int Sync(int descriptor) {
  static std::mutex mutex;
  const char* const folder = std::getenv("LOOPWISE_TEST_DISK");
  if (folder == nullptr) return 0;
  const fs::path disk = folder;
  std::error_code error;
  const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), error);
  while (path.extension() == ".log" && fs::exists(disk / "slow")) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const std::lock_guard lock(mutex);
  const std::string inode = InodeOf(path, disk);
  if (std::ofstream draft(disk / "draft"); fs::is_directory(path, error)) {
    for (const auto& entry : fs::directory_iterator(path, error)) {
      draft << InodeOf(entry, disk) << (entry.is_directory(error) ? " d " : " f ")
            << entry.path().filename().string() << '\n';
    }
  } else {
    draft << std::ifstream(path).rdbuf();
  }
  fs::rename(disk / "draft", disk / (inode + ".synced"), error);
  return 0;
}

}  // namespace

extern "C" int fsync(int descriptor) { return Sync(descriptor); }
extern "C" int fdatasync(int descriptor) { return Sync(descriptor); }
