#include "server/store/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <utility>
#include <vector>

#include "core/status.h"
#include "server/log.h"
#include "server/store/files.h"
#include "server/store/open.h"
#include "server/ticker.h"

namespace loopwise {
namespace {

using std::chrono_literals::operator""ms;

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

// Syncs RocksDB's logs, and the folder that lists them.
rocksdb::Status SyncLogs(const std::string& folder) {
  std::vector<std::string> names;
  rocksdb::Status status = rocksdb::Env::Default()->GetChildren(folder, &names);
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".log"); });
  std::ranges::sort(names);
  names.emplace_back(".");
  for (const std::string& name : names) {
    const absl::Status synced = SyncPath(absl::StrCat(folder, "/", name));
    // A log that is gone has been flushed since.
    if (!synced.ok() && !absl::IsNotFound(synced)) {
      status = rocksdb::Status::IOError(std::string(synced.message()));
    }
  }
  return status;
}

rocksdb::Options Tuning(const Database::Options& ours) {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.info_log = std::make_shared<ErrorLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_open_files = 256;
  options.max_manifest_file_size = 1 << 20;       // it is copied whenever it changes
  options.compression = rocksdb::kNoCompression;  // readings hardly compress
  options.write_buffer_size = ours.write_buffer_bytes;
  options.max_write_buffer_number = Database::kWriteBuffers;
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
  // Their flags, references and field names repeat. LZ4 takes less time than it saves in the blobs'
  // checksum, which portable builds of RocksDB compute without the processor's help.
  options.blob_compression_type = rocksdb::kLZ4Compression;
  options.enable_blob_garbage_collection = true;
  options.blob_garbage_collection_age_cutoff = 0.1;
  rocksdb::BlockBasedTableOptions table;
  table.block_size = 32 << 10;
  table.block_cache = rocksdb::NewLRUCache(8 << 20);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// Whether the folder would take the flush that reopening makes.
bool TakesWrites(const std::string& folder, size_t write_buffer_bytes) {
  const std::string path = folder + "/probe";
  rocksdb::Env* env = rocksdb::Env::Default();
  const bool ok =
      rocksdb::WriteStringToFile(env, std::string(2 * write_buffer_bytes, 0), path, true).ok();
  env->DeleteFile(path).PermitUncheckedError();
  return ok;
}

absl::Status DiskFailure() { return absl::InternalError("the server's disk is full or failing"); }

}  // namespace

absl::Status ToStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string message = "the store: " + status.ToString();
  if (!status.IsCorruption()) return absl::InternalError(message);
  return absl::DataLossError(message + "; the server's --salvage keeps what can still be read");
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(std::string path, Options options) {
  LOOPWISE_RETURN_IF_ERROR(CreateFolder(path));
  LOOPWISE_RETURN_IF_ERROR(CheckIntegrity(path, Tuning(options), options.format_key));
  std::unique_ptr<Database> database(new Database(std::move(path), std::move(options)));
  if (absl::Status connected = database->Connect(); !connected.ok()) {
    if (database->db_ == nullptr || absl::IsDataLoss(connected)) return connected;
    Log(LogLevel::kError, "nothing can be saved in ", database->path_,
        " yet, but loops can run: ", connected.message());
  }
  database->syncer_ = StartTicker(500ms, [self = database.get()] { self->SyncOrReopen(); });
  return database;
}

absl::Status Database::Salvage(const std::string& path, const Options& options) {
  if (CheckIntegrity(path, Tuning(options), options.format_key).ok() &&
      !HasDamagedTable(path, Tuning(options))) {
    Log(LogLevel::kInfo, path, " needs no salvage");
    return absl::OkStatus();
  }
  LOOPWISE_RETURN_IF_ERROR(SalvageFolder(path, Tuning(options)));
  Log(LogLevel::kWarning, path, " now holds what could be read, and ", path,
      ".damaged is the folder as it was. What was lost may include changes of limits");
  return absl::OkStatus();
}

Database::~Database() {
  syncer_ = {};
  if (db_ == nullptr) return;
  Sync().IgnoreError();
  db_->SetDBOptions({{"avoid_flush_during_shutdown", "true"}}).PermitUncheckedError();
  db_.reset();
  if (options_.durable && healthy_) manifest_.Refresh(path_).IgnoreError();
}

absl::Status Database::Connect() {
  const rocksdb::Options tuning = Tuning(options_);
  std::unique_ptr<rocksdb::DB> db;
  const rocksdb::Status status = OpenRocksDb(tuning, path_, Access::kReadWrite, db);
  if (!status.ok()) {
    // What is stored stays readable while the disk takes no writes.
    OpenRocksDb(tuning, path_, Access::kReadOnly, db).PermitUncheckedError();
  } else if (options_.durable) {
    const std::lock_guard syncing(sync_mutex_);
    syncs_ = LastSyncBegun(*db);  // opening has flushed all that it recovered
    NoteFinishedSync(path_, syncs_);
    manifest_.Refresh(path_).IgnoreError();
  }
  const std::lock_guard lock(mutex_);
  db_ = std::move(db);
  healthy_ = status.ok();
  return ToStatus(status);
}

absl::StatusOr<std::shared_ptr<rocksdb::DB>> Database::Handle() const {
  const std::lock_guard lock(mutex_);
  if (db_ == nullptr) return absl::UnavailableError("the store is being reopened");
  return db_;
}

absl::Status Database::Change(absl::FunctionRef<rocksdb::Status(rocksdb::DB&)> change) {
  if (!healthy_) return DiskFailure();
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, Handle());
  const rocksdb::Status status = change(*db);
  NoteFailure(status);
  return ToStatus(status);
}

absl::Status Database::Write(rocksdb::WriteBatch& batch) {
  if (!options_.durable) return WriteUnlogged(batch);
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
  if (!options_.durable) return absl::OkStatus();
  rocksdb::FlushOptions options;
  options.allow_write_stall = true;
  return Change([&](rocksdb::DB& db) { return db.Flush(options); });
}

absl::Status Database::Sync() {
  if (!options_.durable) return absl::OkStatus();
  // A caller that finds nothing left to sync has waited here for the sync that took its writes.
  const std::lock_guard syncing(sync_mutex_);
  if (!healthy_) return DiskFailure();
  if (!unsynced_.exchange(false)) return absl::OkStatus();
  LOOPWISE_RETURN_IF_ERROR(Change([&](rocksdb::DB& db) {
    const rocksdb::Status numbered = db.Put({}, kSyncKey, absl::StrCat(++syncs_));
    return numbered.ok() ? SyncLogs(path_) : numbered;
  }));
  NoteFinishedSync(path_, syncs_);
  return absl::OkStatus();
}

void Database::NoteFailure(const rocksdb::Status& status) {
  if (status.ok() || !healthy_.exchange(false)) return;
  Log(LogLevel::kError, "nothing is being saved in ", path_,
      ", but live loops go on: ", status.ToString());
}

void Database::SyncOrReopen() {
  if (!healthy_) return Reopen();
  if (options_.durable && Sync().ok()) manifest_.Refresh(path_).IgnoreError();
}

// RocksDB resumes by itself only after some kinds of failure. Reopening works after all of them.
void Database::Reopen() {
  if (!TakesWrites(path_, options_.write_buffer_bytes)) return;
  const absl::Status sound = CheckIntegrity(path_, Tuning(options_), options_.format_key);
  if (!sound.ok()) {
    if (!std::exchange(reported_damage_, true)) Log(LogLevel::kError, sound.message());
    return;
  }
  std::shared_ptr<rocksdb::DB> old;
  {
    const std::lock_guard lock(mutex_);
    old.swap(db_);
  }
  while (old.use_count() > 1) std::this_thread::sleep_for(1ms);
  old.reset();
  if (Connect().ok()) Log(LogLevel::kWarning, path_, " takes writes again");
}

int64_t Database::BytesOfFiles(absl::FunctionRef<bool(std::string_view)> counts) const {
  std::vector<rocksdb::Env::FileAttributes> files;
  rocksdb::Env::Default()->GetChildrenFileAttributes(path_, &files).PermitUncheckedError();
  int64_t bytes = 0;
  for (const auto& file : files) {
    if (counts(file.name)) bytes += static_cast<int64_t>(file.size_bytes);
  }
  return bytes;
}

int64_t Database::DiskBytes() const {
  return BytesOfFiles([](std::string_view) { return true; });
}

int64_t Database::TableBytes() const {
  return BytesOfFiles(
      [](std::string_view name) { return name.ends_with(".sst") || name.ends_with(".blob"); });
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
