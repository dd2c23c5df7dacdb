// Sessions on disk: for each, a header, a checkpoint, and a journal of steps that doubles as its
// history. All methods are thread-safe; the caller orders the writes of any one session.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/store/journal.h"
#include "server/store/records.pb.h"
#include "server/store/safety_log.h"

namespace loopwise {

class Store {
 public:
  // Its write buffers take at most about `buffer_bytes`.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path, bool durable,
                                                     size_t buffer_bytes);
  static absl::Status Salvage(const std::string& path);
  ~Store();

  absl::Status ScanHeaders(absl::FunctionRef<absl::Status(SessionId, stored::Header)> visit) const;
  absl::Status PutHeader(SessionId id, const stored::Header& header);
  // Replaces the checkpoint and the header together, or neither. On success `header` names the
  // new checkpoint.
  absl::Status PutCheckpoint(SessionId id, std::string_view checkpoint, stored::Header& header);
  absl::StatusOr<stored::Checkpoint> GetCheckpoint(SessionId id, const stored::Location& at) const;
  Journal& journal() const { return *journal_; }
  SafetyLog& safety_log() const { return *safety_log_; }
  // Waits until the headers and checkpoints that were put would survive a power cut.
  absl::Status Sync();

  absl::Status Erase(SessionId id);

  // False while the disk takes no writes.
  bool healthy() const;
  int64_t DiskBytes() const;
  // The part of that which Compact could shrink.
  int64_t TableBytes() const;
  void Compact();

 private:
  Store();

  std::unique_ptr<Database> database_;
  std::unique_ptr<Journal> journal_;
  std::unique_ptr<SafetyLog> safety_log_;
};

}  // namespace loopwise
