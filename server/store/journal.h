// Every session's steps. They enter through the write-ahead log, and rest in RocksDB as blocks.
//
// A block holds consecutive steps of one session under the number of its last: the number of its
// first (8 bytes), and then each record after its length (4 bytes), little-endian.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace loopwise {

class Database;
class WriteAheadLog;

using Clock = std::chrono::steady_clock;
using SessionId = uint64_t;
inline constexpr uint64_t kEndOfSteps = UINT64_MAX;

// All methods are thread-safe; the caller orders the writes of any one session.
class Journal {
 public:
  // Takes in what the last run of the server left in `folder`, now or once the disk takes writes.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(Database& database,
                                                       const std::string& folder);
  ~Journal();

  // From its return the step survives the process, and after the next sync a power cut too. It
  // never waits for a sync, a flush or a compaction.
  absl::Status Append(SessionId id, uint64_t step, std::string_view record);
  // Whether some step has waited over a second for its sync, as happens on a slow disk.
  bool IsBehind(Clock::time_point now) const;

  // Visits the steps in [start, stop) in order, while `visit` returns true.
  using Visitor = absl::FunctionRef<bool(uint64_t step, std::string_view record)>;
  absl::Status Scan(SessionId id, uint64_t start, uint64_t stop, Visitor visit);
  // Visits the newest step, if there is one.
  absl::Status VisitLast(SessionId id, Visitor visit);

  // Drops the steps in [start, stop), but for those that share a block with step `stop`.
  absl::Status Trim(SessionId id, uint64_t start, uint64_t stop);
  // Drops exactly the steps from `start` on.
  absl::Status Truncate(SessionId id, uint64_t start);

  // Moves what has been appended into the database.
  absl::Status Drain();

 private:
  Journal(Database& database, std::unique_ptr<WriteAheadLog> log);

  absl::Status DrainEpoch();
  void DrainAndSync();

  Database& database_;
  const std::unique_ptr<WriteAheadLog> log_;
  std::mutex drain_mutex_;
  std::atomic<bool> recovered_ = false;  // the log holds nothing from the last run any more
  // When the oldest step came: of those that no sync has taken on, and of those that one has.
  static constexpr Clock::time_point kNone = Clock::time_point::max();
  std::atomic<Clock::time_point> oldest_waiting_ = kNone;
  std::atomic<Clock::time_point> oldest_syncing_ = kNone;
  std::jthread drainer_;
};

}  // namespace loopwise
