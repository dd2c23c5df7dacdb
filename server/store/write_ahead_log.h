// Where a step is written before it is answered. That takes one write to a file, a fifth of the
// cost of a RocksDB write, and never queues behind a checkpoint. The store drains it in bulk.
//
// Steps go to the file intake-0 or intake-1, by the parity of an epoch. Sealing starts the next
// epoch, so that the other file can be read. Files are overwritten in place, which is cheaper than
// extending them.
//
// A frame is a checksum, a session, a step and a length (8 bytes each, little-endian), and then the
// record. The checksum is XXH3 of the record, seeded with XXH3 of the three numbers, seeded with
// the epoch. So a torn frame, or one that is left from an earlier epoch, ends the file.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace loopwise {

// Append is thread-safe. The other calls are for one thread at a time.
class WriteAheadLog {
 public:
  struct Entry {
    uint64_t session;
    uint64_t step;
    std::string_view record;
  };

  // `epoch` is the first that was not drained. It and the next start out sealed; once both are
  // drained, call Clear, and only then Append.
  static absl::StatusOr<std::unique_ptr<WriteAheadLog>> Open(const std::string& folder,
                                                             uint64_t epoch);
  ~WriteAheadLog();

  absl::Status Append(const Entry& entry);

  // Whether an epoch waits to be drained. If none does, this first seals the current one. An empty
  // one is sealed only if a burst has left a file large, since draining shrinks each in turn.
  bool Seal();
  bool has_sealed() const { return drained_ < epoch_; }
  // The oldest sealed epoch.
  uint64_t sealed_epoch() const { return drained_; }
  uint64_t sealed_bytes() const { return sealed_bytes_[drained_ % 2]; }
  // Passes its entries to `take` in order, a few megabytes at a time. It may reorder them.
  using Taker = absl::FunctionRef<absl::Status(std::span<Entry>)>;
  absl::Status Read(Taker take) { return ReadEpoch(drained_, take); }
  // The same, for every sealed epoch in turn.
  absl::Status ReadAllSealed(Taker take);
  // Gives that epoch's file back for writing.
  void Drained();

  // Empties the files, so that nothing from an earlier run can pass for a new frame.
  absl::Status Clear();

 private:
  explicit WriteAheadLog(uint64_t epoch) : drained_(epoch), epoch_(epoch + 2) {}

  absl::Status ReadEpoch(uint64_t epoch, Taker take);

  std::array<int, 2> files_ = {-1, -1};
  std::array<uint64_t, 2> sealed_bytes_{};
  uint64_t drained_;
  std::string window_;
  std::vector<Entry> entries_;

  std::mutex mutex_;
  uint64_t epoch_;  // being written
  uint64_t bytes_ = 0;
};

}  // namespace loopwise
