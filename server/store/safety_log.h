// Changes of limits and modes, and trips, each synced before the loop acts on it. An entry stays
// until a synced checkpoint holds its effect.
//
// The file is written out in full beforehand, so it still takes entries once the disk is full, and
// its sync never queues behind the database's. It has two slots, and each write puts the whole
// table in the older one. A slot is the XXH3 checksum of its body and the body's length (8 bytes
// each, little-endian), and then the body, a stored.SafetyTable.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/store/records.pb.h"

namespace loopwise {

// All methods are thread-safe.
class SafetyLog {
 public:
  // Without `durable` it keeps nothing, and takes every entry.
  static absl::StatusOr<std::unique_ptr<SafetyLog>> Open(const std::filesystem::path& folder,
                                                         bool durable);
  ~SafetyLog();

  // Waits for the disk. On an error the entry is not in the log.
  absl::Status Add(stored::SafetyEntry entry);
  // A session's entries after `revision`, oldest first.
  std::vector<stored::SafetyEntry> After(uint64_t session, uint64_t revision) const;

  // Says that the database has been given a checkpoint with this revision.
  void NoteCheckpoint(uint64_t session, uint64_t revision);
  // Drops the entries that such checkpoints hold, if there are any and `sync` then succeeds.
  void DropCheckpointed(absl::FunctionRef<absl::Status()> sync);
  void DropIf(absl::FunctionRef<bool(const stored::SafetyEntry&)> is_spent);

 private:
  SafetyLog(std::filesystem::path path, bool durable) : path_(std::move(path)), durable_(durable) {}

  // These need mutex_.
  absl::Status OpenFile();
  absl::Status WriteTable();

  const std::filesystem::path path_;
  const bool durable_;
  mutable std::mutex mutex_;
  int file_ = -1;
  stored::SafetyTable table_;
  absl::flat_hash_map<uint64_t, uint64_t> checkpointed_;  // revisions, by session
};

}  // namespace loopwise
