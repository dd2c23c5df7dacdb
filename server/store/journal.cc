#include "server/store/journal.h"

#include <rocksdb/write_batch.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/status.h"
#include "server/store/database.h"
#include "server/store/keys.h"
#include "server/store/write_ahead_log.h"
#include "server/ticker.h"

namespace loopwise {
namespace {

constexpr char kEpochKey[] =
    "epoch";  // the first of the write-ahead log's epochs that is not drained
constexpr size_t kBlockBytes = 32 << 10;
constexpr std::chrono::milliseconds kDrainInterval{200};
// What the manual lets a power cut lose unflagged.
constexpr std::chrono::seconds kLongestUnsynced{1};

template <typename T>
rocksdb::Slice BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <typename T>
bool Consume(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof(value)) return false;
  std::memcpy(&value, bytes.data(), sizeof(value));
  bytes.remove_prefix(sizeof(value));
  return true;
}

void PutBlocks(std::span<WriteAheadLog::Entry> entries, rocksdb::WriteBatch& batch) {
  std::ranges::stable_sort(entries, {}, &WriteAheadLog::Entry::session);
  std::vector<uint32_t> lengths(entries.size());
  std::vector<rocksdb::Slice> parts;
  size_t bytes = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    const WriteAheadLog::Entry& entry = entries[i];
    if (parts.empty()) parts.push_back(BytesOf(entry.step));
    lengths[i] = entry.record.size();
    parts.push_back(BytesOf(lengths[i]));
    parts.emplace_back(entry.record);
    bytes += entry.record.size();
    const bool goes_on = i + 1 < entries.size() && entries[i + 1].session == entry.session &&
                         entries[i + 1].step == entry.step + 1;
    if (goes_on && bytes < kBlockBytes) continue;
    const Key key = Key::Steps(entry.session, entry.step);
    const rocksdb::Slice key_bytes = key;
    batch.Put({&key_bytes, 1}, rocksdb::SliceParts(parts.data(), static_cast<int>(parts.size())));
    parts.clear();
    bytes = 0;
  }
}

// Returns whether the visitor wants more.
absl::StatusOr<bool> VisitBlock(std::string_view block, Journal::Visitor visit) {
  uint64_t step = 0;
  uint32_t length = 0;
  for (Consume(block, step); !block.empty(); block.remove_prefix(length), ++step) {
    if (!Consume(block, length) || length > block.size()) {
      return absl::DataLossError("the store: a block of steps is damaged");
    }
    if (!visit(step, block.substr(0, length))) return false;
  }
  return true;
}

}  // namespace

Journal::Journal(Database& database, std::unique_ptr<WriteAheadLog> log)
    : database_(database), log_(std::move(log)) {}

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(Database& database,
                                                       const std::string& folder) {
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database.Handle());
  std::string text;
  if (const auto found = db->Get({}, kEpochKey, &text); !found.IsNotFound()) {
    LOOPWISE_RETURN_IF_ERROR(ToStatus(found));
  }
  uint64_t epoch = 0;
  if (!text.empty() && !absl::SimpleAtoi(text, &epoch)) {
    return absl::DataLossError("the store: its epoch is damaged");
  }
  LOOPWISE_ASSIGN_OR_RETURN(auto log, WriteAheadLog::Open(folder, epoch));
  std::unique_ptr<Journal> journal(new Journal(database, std::move(log)));
  const absl::Status drained = journal->Drain();
  if (database.healthy()) LOOPWISE_RETURN_IF_ERROR(drained);
  journal->drainer_ = StartTicker(kDrainInterval, [self = journal.get()] { self->DrainAndSync(); });
  return journal;
}

Journal::~Journal() {
  drainer_ = {};
  Drain().IgnoreError();
}

absl::Status Journal::Append(SessionId id, uint64_t step, std::string_view record) {
  if (!recovered_ || !database_.healthy()) {
    return absl::UnavailableError("the store's disk is full or failing");
  }
  LOOPWISE_RETURN_IF_ERROR(log_->Append({id, step, record}));
  if (Clock::time_point none = kNone; oldest_waiting_.load() == none && database_.durable()) {
    oldest_waiting_.compare_exchange_strong(none, Clock::now());
  }
  return absl::OkStatus();
}

bool Journal::IsBehind(Clock::time_point now) const {
  // In this order, since DrainAndSync hands a time from the first to the second.
  const Clock::time_point waiting = oldest_waiting_;
  return std::min(waiting, oldest_syncing_.load()) < now - kLongestUnsynced;
}

// The database reports its own failures, and what was not drained is tried again.
void Journal::DrainAndSync() {
  if (const Clock::time_point waiting = oldest_waiting_; waiting != kNone) {
    oldest_syncing_ = std::min(oldest_syncing_.load(), waiting);
    oldest_waiting_ = kNone;
  }
  if (Drain().ok() && database_.Sync().ok()) oldest_syncing_ = kNone;
}

// An epoch that was sealed earlier, and then the current one.
absl::Status Journal::Drain() {
  const std::lock_guard lock(drain_mutex_);
  for (int epochs = 0; epochs < 2; ++epochs) {
    const bool backlog = log_->has_sealed();
    if (log_->Seal()) LOOPWISE_RETURN_IF_ERROR(DrainEpoch());
    if (!backlog) break;
  }
  if (recovered_) return absl::OkStatus();
  LOOPWISE_RETURN_IF_ERROR(database_.Sync());
  LOOPWISE_RETURN_IF_ERROR(log_->Clear());
  recovered_ = true;
  return absl::OkStatus();
}

// Doing it again after a crash writes the same blocks.
absl::Status Journal::DrainEpoch() {
  const bool bulky = log_->sealed_bytes() > Database::kBulkBytes;
  LOOPWISE_ASSIGN_OR_RETURN(const auto same_database, database_.Handle());
  rocksdb::WriteBatch batch;
  LOOPWISE_RETURN_IF_ERROR(log_->Read([&](std::span<WriteAheadLog::Entry> entries) {
    PutBlocks(entries, batch);
    if (!bulky) return absl::OkStatus();
    absl::Status status = database_.WriteUnlogged(batch);
    batch.Clear();
    return status;
  }));
  if (bulky) LOOPWISE_RETURN_IF_ERROR(database_.Flush());
  batch.Put(kEpochKey, absl::StrCat(log_->sealed_epoch() + 1));
  LOOPWISE_RETURN_IF_ERROR(database_.Write(batch));
  log_->Drained();
  return absl::OkStatus();
}

absl::Status Journal::Scan(SessionId id, uint64_t start, uint64_t stop, Visitor visit) {
  if (start >= stop) return absl::OkStatus();
  // While the disk takes no writes, the last steps are read from the write-ahead log. Those of its
  // open epoch are left out, and recovery needs none: a session is unloaded behind a checkpoint.
  std::unique_lock undrained(drain_mutex_, std::defer_lock);
  if (!Drain().ok()) undrained.lock();
  bool more = true;
  const auto offer = [&](uint64_t step, std::string_view record) {
    if (!more || step < start) return more;
    start = step + 1;
    return more = step < stop && visit(step, record);
  };
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_.Handle());
  const KeyRange blocks(*db, Key::Steps(id, start), Key::Steps(id, kEndOfSteps));
  for (; more && blocks->Valid(); blocks->Next()) {
    LOOPWISE_RETURN_IF_ERROR(VisitBlock(blocks->value().ToStringView(), offer).status());
  }
  LOOPWISE_RETURN_IF_ERROR(ToStatus(blocks->status()));
  if (!undrained || !more) return absl::OkStatus();
  return log_->ReadAllSealed([&](std::span<WriteAheadLog::Entry> entries) {
    for (const WriteAheadLog::Entry& entry : entries) {
      if (entry.session == id) offer(entry.step, entry.record);
    }
    return absl::OkStatus();
  });
}

absl::Status Journal::VisitLast(SessionId id, Visitor visit) {
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_.Handle());
  const Key end = Key::Steps(id, kEndOfSteps);
  const std::unique_ptr<rocksdb::Iterator> blocks(db->NewIterator({}));
  blocks->SeekForPrev(end);
  if (!blocks->Valid() || !blocks->key().starts_with(end.session()))
    return ToStatus(blocks->status());
  const uint64_t last = Key::NumberOf(blocks->key());
  return VisitBlock(blocks->value().ToStringView(),
                    [&](uint64_t step, std::string_view record) {
                      return step < last || visit(step, record);
                    })
      .status();
}

absl::Status Journal::Trim(SessionId id, uint64_t start, uint64_t stop) {
  LOOPWISE_RETURN_IF_ERROR(Drain());
  rocksdb::WriteBatch batch;
  batch.DeleteRange(Key::Steps(id, start), Key::Steps(id, stop));
  return database_.Write(batch);
}

absl::Status Journal::Truncate(SessionId id, uint64_t start) {
  LOOPWISE_RETURN_IF_ERROR(Drain());
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_.Handle());
  const KeyRange blocks(*db, Key::Steps(id, start), Key::Steps(id, kEndOfSteps));
  if (!blocks->Valid()) return ToStatus(blocks->status());
  std::vector<WriteAheadLog::Entry> kept;
  LOOPWISE_RETURN_IF_ERROR(
      VisitBlock(blocks->value().ToStringView(), [&](uint64_t step, std::string_view record) {
        if (step < start) kept.push_back({id, step, record});
        return true;
      }).status());
  rocksdb::WriteBatch batch;
  batch.DeleteRange(Key::Steps(id, start), Key::Steps(id, kEndOfSteps));
  PutBlocks(kept, batch);
  return database_.Write(batch);
}

}  // namespace loopwise
