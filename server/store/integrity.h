// Tells damage to a RocksDB folder from what a crash leaves.
//
// RocksDB cannot. It takes a bad record in its log for the end of the log, and a short MANIFEST for
// an unfinished write, and then deletes the files that it no longer knows. So two files beside its
// own say what had reached the disk:
//
//   synced         the number of the last finished sync, in decimal. The same number goes into the
//                  log just before that sync, so recovery must get at least as far.
//   manifest.copy  the line that was in CURRENT, and then the MANIFEST that it names, as synced.
//
// Both may lag behind, and neither is ever ahead. A folder from 0.1.0 has neither at first.
#pragma once

#include <rocksdb/db.h>

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace loopwise {

// The key that holds the number of the last sync that was begun.
inline constexpr char kSyncKey[] = "~sync";

// That number, or 0.
uint64_t LastSyncBegun(rocksdb::DB& db);
void NoteFinishedSync(const std::filesystem::path& folder, uint64_t number);

// Keeps manifest.copy up to date. One thread at a time uses it.
class ManifestCopier {
 public:
  // Does nothing if the MANIFEST is as it was. After a failure the older copy stays.
  absl::Status Refresh(const std::filesystem::path& folder);

 private:
  std::string current_;
  uintmax_t bytes_ = 0;
};

// Reads the folder and changes nothing. The error is DataLoss, and names the file at fault.
// `first_key` is a key that a store has as soon as it has any.
absl::Status CheckIntegrity(const std::filesystem::path& folder, rocksdb::Options options,
                            const std::string& first_key);

// Reads all that is stored, which takes too long to do at every start.
bool HasDamagedTable(const std::filesystem::path& folder, const rocksdb::Options& options);

// Copies a damaged folder to FOLDER.damaged, and then makes it hold what can still be read.
absl::Status SalvageFolder(const std::filesystem::path& folder, rocksdb::Options options);

}  // namespace loopwise
