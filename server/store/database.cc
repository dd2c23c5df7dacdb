#include "server/store/database.h"

#include <fcntl.h>
#include <rocksdb/cache.h>
#include <rocksdb/table.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <utility>
#include <vector>

#include "core/status.h"
#include "server/log.h"
#include "server/ticker.h"

namespace loopwise {
namespace {

using std::chrono_literals::operator""ms;

constexpr size_t kWriteBufferBytes = 16 << 20;
constexpr int kWriteBuffers = 6;  // all but one or two are empty unless the disk falls behind

// Debian builds RocksDB with its assertions, and one of them aborts when a file is used again after
// a failed write. Its own log file and its SyncWAL both do that, so neither is used.
class ErrorLog : public rocksdb::Logger {
 public:
  ErrorLog() : Logger(rocksdb::ERROR_LEVEL) {}

  using Logger::Logv;
  void LogHeader(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(const char* format, va_list arguments) override {
    std::array<char, 512> line{};
    std::vsnprintf(line.data(), line.size(), format, arguments);
    Log(LogLevel::kWarning, "RocksDB: ", line.data());
  }
};

// Syncs the write-ahead logs, and the folder that lists them.
rocksdb::Status SyncLogs(const std::string& folder) {
  std::vector<std::string> names;
  rocksdb::Status status = rocksdb::Env::Default()->GetChildren(folder, &names);
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".log"); });
  std::ranges::sort(names);
  names.emplace_back(".");
  for (const std::string& name : names) {
    const int file = open(absl::StrCat(folder, "/", name).c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;  // it has been flushed and deleted since
    if (fdatasync(file) != 0) status = rocksdb::Status::IOError("cannot sync " + name);
    close(file);
  }
  return status;
}

rocksdb::Options Tuning() {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.info_log = std::make_shared<ErrorLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_open_files = 256;
  options.max_manifest_file_size = 16 << 20;
  options.compression = rocksdb::kNoCompression;  // readings hardly compress
  options.write_buffer_size = kWriteBufferBytes;
  options.max_write_buffer_number = kWriteBuffers;
  options.allow_concurrent_memtable_write = false;
  options.avoid_unnecessary_blocking_io = true;
  // Draining steps never waits for a compaction.
  options.level0_slowdown_writes_trigger = 1 << 20;
  options.level0_stop_writes_trigger = 1 << 20;
  options.soft_pending_compaction_bytes_limit = 0;
  options.hard_pending_compaction_bytes_limit = 0;
  // Fleets' steps and checkpoints are written once, rather than once per compaction.
  options.enable_blob_files = true;
  options.min_blob_size = 2048;
  options.enable_blob_garbage_collection = true;
  options.blob_garbage_collection_age_cutoff = 0.1;
  rocksdb::BlockBasedTableOptions table;
  table.block_size = 32 << 10;
  table.block_cache = rocksdb::NewLRUCache(8 << 20);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// Whether the folder would take the flush that reopening makes.
bool TakesWrites(const std::string& folder) {
  const std::string path = folder + "/probe";
  rocksdb::Env* env = rocksdb::Env::Default();
  const bool ok =
      rocksdb::WriteStringToFile(env, std::string(2 * kWriteBufferBytes, 0), path, true).ok();
  env->DeleteFile(path).PermitUncheckedError();
  return ok;
}

}  // namespace

absl::Status ToStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  return {status.IsCorruption() ? absl::StatusCode::kDataLoss : absl::StatusCode::kInternal,
          "the store: " + status.ToString()};
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(std::string path, bool durable) {
  // RocksDB would log an error on finding no folder, and then make one.
  LOOPWISE_RETURN_IF_ERROR(ToStatus(rocksdb::Env::Default()->CreateDirIfMissing(path)));
  std::unique_ptr<Database> database(new Database(std::move(path), durable));
  LOOPWISE_RETURN_IF_ERROR(database->Connect());
  database->syncer_ = StartTicker(500ms, [self = database.get()] { self->SyncOrReopen(); });
  return database;
}

Database::~Database() {
  syncer_ = {};
  if (db_ == nullptr) return;
  if (durable_ && healthy_) NoteFailure(SyncLogs(path_));
  db_->SetDBOptions({{"avoid_flush_during_shutdown", "true"}}).PermitUncheckedError();
}

absl::Status Database::Connect() {
  rocksdb::DB* db = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(Tuning(), path_, &db);
  // What is stored stays readable while the disk takes no writes.
  if (!status.ok()) rocksdb::DB::OpenForReadOnly(Tuning(), path_, &db).PermitUncheckedError();
  const std::lock_guard lock(mutex_);
  db_.reset(db);
  healthy_ = status.ok();
  return ToStatus(status);
}

absl::StatusOr<std::shared_ptr<rocksdb::DB>> Database::Handle() const {
  const std::lock_guard lock(mutex_);
  if (db_ == nullptr) return absl::UnavailableError("the store is being reopened");
  return db_;
}

absl::Status Database::Change(absl::FunctionRef<rocksdb::Status(rocksdb::DB&)> change) {
  if (!healthy_) return absl::InternalError("the store's disk is full or failing");
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, Handle());
  const rocksdb::Status status = change(*db);
  NoteFailure(status);
  return ToStatus(status);
}

absl::Status Database::Write(rocksdb::WriteBatch& batch) {
  if (!durable_) return WriteUnlogged(batch);
  absl::Status status = Change([&](rocksdb::DB& db) { return db.Write({}, &batch); });
  unsynced_ = true;
  return status;
}

absl::Status Database::WriteUnlogged(rocksdb::WriteBatch& batch) {
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  return Change([&](rocksdb::DB& db) { return db.Write(options, &batch); });
}

absl::Status Database::Flush() {
  if (!durable_) return absl::OkStatus();
  rocksdb::FlushOptions options;
  options.allow_write_stall = true;
  return Change([&](rocksdb::DB& db) { return db.Flush(options); });
}

void Database::NoteFailure(const rocksdb::Status& status) {
  if (status.ok() || !healthy_.exchange(false)) return;
  Log(LogLevel::kError, "nothing is being saved in ", path_,
      ", but live loops go on: ", status.ToString());
}

// RocksDB resumes by itself only after some kinds of failure. Reopening works after all of them.
void Database::SyncOrReopen() {
  if (healthy_) {
    if (durable_ && unsynced_.exchange(false)) NoteFailure(SyncLogs(path_));
    return;
  }
  if (!TakesWrites(path_)) return;
  std::shared_ptr<rocksdb::DB> old;
  {
    const std::lock_guard lock(mutex_);
    old.swap(db_);
  }
  while (old.use_count() > 1) std::this_thread::sleep_for(1ms);
  old.reset();
  if (Connect().ok()) Log(LogLevel::kWarning, path_, " takes writes again");
}

int64_t Database::DiskBytes() const {
  std::vector<rocksdb::Env::FileAttributes> files;
  rocksdb::Env::Default()->GetChildrenFileAttributes(path_, &files).PermitUncheckedError();
  int64_t bytes = 0;
  for (const auto& file : files) bytes += static_cast<int64_t>(file.size_bytes);
  return bytes;
}

void Database::Compact() {
  const auto db = Handle();
  if (!db.ok() || !healthy_) return;
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  options.blob_garbage_collection_policy = rocksdb::BlobGarbageCollectionPolicy::kForce;
  options.blob_garbage_collection_age_cutoff = 1;
  (*db)->CompactRange(options, nullptr, nullptr).PermitUncheckedError();
}

}  // namespace loopwise
