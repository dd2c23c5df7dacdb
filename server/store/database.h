// A RocksDB as sessions and jobs each use one: its tuning, its syncing, and its return after a disk
// failure.
#pragma once

#include <rocksdb/db.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace loopwise {

absl::Status ToStatus(const rocksdb::Status& status);

class Database {
 public:
  // Without `durable`, nothing is logged or synced: the data will not outlive the process.
  static absl::StatusOr<std::unique_ptr<Database>> Open(std::string path, bool durable);
  ~Database();

  // Hands the batch to the kernel, where it survives the process; it is synced within a second.
  // It may wait for a flush.
  absl::Status Write(rocksdb::WriteBatch& batch);
  // For megabytes at a time, which are cheaper to flush than to log: they are safe only after
  // Flush.
  absl::Status WriteUnlogged(rocksdb::WriteBatch& batch);
  absl::Status Flush();
  // For reading. It is an error only while the database is being reopened.
  absl::StatusOr<std::shared_ptr<rocksdb::DB>> Handle() const;

  bool healthy() const { return healthy_; }
  int64_t DiskBytes() const;
  // Gives the space of deleted data back. It is slow.
  void Compact();

 private:
  Database(std::string path, bool durable) : path_(std::move(path)), durable_(durable) {}

  absl::Status Connect();
  absl::Status Change(absl::FunctionRef<rocksdb::Status(rocksdb::DB&)> change);
  void SyncOrReopen();
  void NoteFailure(const rocksdb::Status& status);

  const std::string path_;
  const bool durable_;
  mutable std::mutex mutex_;
  std::shared_ptr<rocksdb::DB> db_;
  std::atomic<bool> healthy_ = true;
  std::atomic<bool> unsynced_ = false;
  std::jthread syncer_;
};

}  // namespace loopwise
