// Sessions on disk: for each, a header, a checkpoint, and a journal of steps that doubles as its
// history. All methods are thread-safe; the caller orders the writes of any one session.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/store/records.pb.h"

namespace loopwise {

class Database;

using SessionId = uint64_t;
inline constexpr uint64_t kEndOfSteps = UINT64_MAX;

class Store {
 public:
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path, bool durable);
  ~Store();

  // `last_record` is the session's newest step, numbered `last_step`, or else empty.
  using SessionVisitor = absl::FunctionRef<void(SessionId, stored::Header, uint64_t last_step,
                                                std::string_view last_record)>;
  absl::Status ScanSessions(SessionVisitor visit) const;

  absl::Status PutHeader(SessionId id, const stored::Header& header);
  // Replaces the checkpoint and the header together, or neither. On success `header` names the
  // new checkpoint.
  absl::Status PutCheckpoint(SessionId id, std::string_view checkpoint, stored::Header& header);
  absl::StatusOr<stored::Checkpoint> GetCheckpoint(SessionId id, const stored::Location& at) const;

  // Never waits for a sync, a flush or a compaction.
  absl::Status AppendStep(SessionId id, uint64_t step, std::string_view record);
  // Visits the steps in [start, stop) in order, while `visit` returns true.
  using StepVisitor = absl::FunctionRef<bool(uint64_t step, std::string_view record)>;
  absl::Status ScanSteps(SessionId id, uint64_t start, uint64_t stop, StepVisitor visit) const;
  absl::Status EraseSteps(SessionId id, uint64_t start, uint64_t stop);

  absl::Status Erase(SessionId id);

  // False while the disk takes no writes.
  bool healthy() const;
  int64_t DiskBytes() const;
  void Compact();

 private:
  explicit Store(std::unique_ptr<Database> database);

  std::unique_ptr<Database> database_;
};

}  // namespace loopwise
