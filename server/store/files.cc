#include "server/store/files.h"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <unistd.h>

#include <cerrno>

#include "core/status.h"

namespace loopwise {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  std::string contents;
  const rocksdb::Status read = rocksdb::ReadFileToString(rocksdb::Env::Default(), path, &contents);
  if (read.ok()) return contents;
  return read.IsPathNotFound() ? absl::NotFoundError(read.ToString())
                               : absl::InternalError(read.ToString());
}

absl::Status SyncPath(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = file < 0 || fdatasync(file) != 0 ? errno : 0;
  if (file >= 0) close(file);
  return absl::ErrnoToStatus(error, "cannot sync " + path.string());
}

absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view contents) {
  rocksdb::Env* const env = rocksdb::Env::Default();
  const std::string draft = path.string() + ".new";
  rocksdb::Status status = rocksdb::WriteStringToFile(env, contents, draft, /*should_sync=*/true);
  if (status.ok()) status = env->RenameFile(draft, path);
  if (!status.ok()) return absl::InternalError(status.ToString());
  return SyncPath(path.parent_path() / ".");
}

absl::Status CreateFolder(const std::filesystem::path& path) {
  std::error_code error;
  if (path.empty() || std::filesystem::is_directory(path, error)) return absl::OkStatus();
  LOOPWISE_RETURN_IF_ERROR(CreateFolder(path.parent_path()));
  std::filesystem::create_directory(path, error);
  if (error) return absl::InternalError("cannot create " + path.string() + ": " + error.message());
  // A folder that may be entered but not read cannot be synced, which is no reason to refuse it.
  SyncPath(path.parent_path() / ".").IgnoreError();
  return absl::OkStatus();
}

}  // namespace loopwise
