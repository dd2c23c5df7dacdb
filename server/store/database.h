// A RocksDB as sessions and jobs each use one: its tuning, its syncing, and its return after a disk
// failure.
#pragma once

#include <rocksdb/db.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/store/integrity.h"

namespace loopwise {

absl::Status ToStatus(const rocksdb::Status& status);

class Database {
 public:
  struct Options {
    std::string format_key;  // the first key that the store writes
    bool durable = true;     // if not, nothing is logged or synced: it will not outlive the process
    size_t write_buffer_bytes = kLargestWriteBuffer;  // of each of kWriteBuffers
  };
  static constexpr size_t kLargestWriteBuffer = 16 << 20;
  static constexpr size_t kBulkBytes = 4 << 20;  // more than this is cheaper to flush than to log
  static constexpr int kWriteBuffers = 6;  // all but one or two are empty unless the disk is behind

  // Refuses a damaged folder. If the disk takes no writes, it opens for reading until it does.
  static absl::StatusOr<std::unique_ptr<Database>> Open(std::string path, Options options);
  // Repairs the folder if any of it is damaged; see integrity.h.
  static absl::Status Salvage(const std::string& path, const Options& options);
  ~Database();

  // Hands the batch to the kernel, where it survives the process; it is synced within a second.
  // It may wait for a flush.
  absl::Status Write(rocksdb::WriteBatch& batch);
  // For over kBulkBytes at a time. They are safe only after Flush. Hold a Handle until then, so
  // that the database cannot be reopened, and lose them, in between.
  absl::Status WriteUnlogged(rocksdb::WriteBatch& batch);
  absl::Status Flush();
  // Waits until all that Write has taken would survive a power cut.
  absl::Status Sync();
  // For reading. It is an error only while the database is being reopened.
  absl::StatusOr<std::shared_ptr<rocksdb::DB>> Handle() const;

  bool durable() const { return options_.durable; }
  bool healthy() const { return healthy_; }
  int64_t DiskBytes() const;
  // The part of that which is tables, and so all that Compact could give back.
  int64_t TableBytes() const;
  // Gives the space of deleted data back. It is slow.
  void Compact();

 private:
  Database(std::string path, Options options)
      : path_(std::move(path)), options_(std::move(options)) {}

  absl::Status Connect();
  absl::Status Change(absl::FunctionRef<rocksdb::Status(rocksdb::DB&)> change);
  void SyncOrReopen();
  void Reopen();
  int64_t BytesOfFiles(absl::FunctionRef<bool(std::string_view name)> counts) const;
  void NoteFailure(const rocksdb::Status& status);

  const std::string path_;
  const Options options_;
  mutable std::mutex mutex_;
  std::shared_ptr<rocksdb::DB> db_;
  std::atomic<bool> healthy_ = true;
  std::atomic<bool> unsynced_ = false;
  std::mutex sync_mutex_;
  uint64_t syncs_ = 0;  // needs sync_mutex_

  // These belong to syncer_ while it runs.
  ManifestCopier manifest_;
  bool reported_damage_ = false;
  std::jthread syncer_;
};

}  // namespace loopwise
