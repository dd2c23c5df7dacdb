#include "server/store/integrity.h"

#include <fstream>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "server/store/files.h"
#include "server/store/open.h"

namespace loopwise {
namespace {

namespace fs = std::filesystem;

constexpr char kSyncedFile[] = "synced";
constexpr char kCopyFile[] = "manifest.copy";

template <typename... Parts>
absl::Status Damaged(const fs::path& folder, const Parts&... parts) {
  return absl::DataLossError(
      absl::StrCat(folder.string(), " is damaged: ", parts...,
                   ". Nothing in it was changed. Restore a backup, or run the server once with "
                   "--salvage to keep what can still be read"));
}

std::vector<std::string> NamesEndingIn(const fs::path& folder, const char* extension) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& file : fs::directory_iterator(folder, error)) {
    if (file.path().extension() == extension) names.push_back(file.path().filename());
  }
  return names;
}

std::string FirstLine(absl::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

struct Manifest {
  std::string name, contents;
};

// Its name is empty if there is no copy.
Manifest ReadCopy(const fs::path& folder) {
  std::pair<std::string, std::string> parts =
      absl::StrSplit(ReadFile(folder / kCopyFile).value_or(""), absl::MaxSplits('\n', 1));
  return {std::move(parts.first), std::move(parts.second)};
}

// RocksDB only appends to a MANIFEST, and numbers each new one higher.
absl::Status CheckManifest(const fs::path& folder, const Manifest& copy) {
  const std::string name = FirstLine(ReadFile(folder / "CURRENT").value_or(""));
  const auto contents = ReadFile(folder / name);
  if (name.empty() || !contents.ok()) {
    return Damaged(folder, "CURRENT, or the MANIFEST that it names, cannot be read");
  }
  if (name == copy.name && !contents->starts_with(copy.contents)) {
    return Damaged(folder, name, " was cut short or changed");
  }
  return absl::OkStatus();
}

bool ReadsWhole(rocksdb::DB& db) {
  const std::unique_ptr<rocksdb::Iterator> entry(db.NewIterator({}));
  entry->SeekToFirst();
  while (entry->Valid()) entry->Next();
  return entry->status().ok();
}

// An iterator cannot pass a damaged block, so this reads up to the damage from either end.
rocksdb::Status CopyReadable(rocksdb::DB& from, const fs::path& to,
                             const rocksdb::Options& options) {
  std::unique_ptr<rocksdb::DB> copy;
  rocksdb::Status status = OpenRocksDb(options, to, Access::kReadWrite, copy);
  for (const bool forward : {true, false}) {
    const std::unique_ptr<rocksdb::Iterator> entry(from.NewIterator({}));
    for (forward ? entry->SeekToFirst() : entry->SeekToLast(); status.ok() && entry->Valid();
         forward ? entry->Next() : entry->Prev()) {
      status = copy->Put({}, entry->key(), entry->value());
    }
  }
  return status.ok() ? copy->Flush({}) : status;
}

// Replaces the database in `folder` by what can be read of it. Files of other kinds stay.
absl::Status Rebuild(std::unique_ptr<rocksdb::DB> db, const fs::path& folder,
                     const rocksdb::Options& options) {
  const fs::path draft = folder.string() + ".new";
  std::error_code error;
  fs::remove_all(draft, error);
  LOOPWISE_RETURN_IF_ERROR(CreateFolder(draft));
  rocksdb::Status status = CopyReadable(*db, draft, options);
  db.reset();
  if (status.ok()) status = rocksdb::DestroyDB(folder, options);
  if (!status.ok()) return absl::InternalError("--salvage: " + status.ToString());
  LOOPWISE_RETURN_IF_ERROR(CreateFolder(folder));
  for (const auto& file : fs::directory_iterator(draft, error)) {
    if (!error) fs::rename(file, folder / file.path().filename(), error);
  }
  if (!error) fs::remove(draft, error);
  if (error) return absl::InternalError("--salvage: " + draft.string() + ": " + error.message());
  return SyncPath(folder);
}

}  // namespace

uint64_t LastSyncBegun(rocksdb::DB& db) {
  std::string text;
  uint64_t number = 0;
  return db.Get({}, kSyncKey, &text).ok() && absl::SimpleAtoi(text, &number) ? number : 0;
}

// It is overwritten in place, and needs no sync of its own: an older number only proves less.
void NoteFinishedSync(const fs::path& folder, uint64_t number) {
  std::ofstream file(folder / kSyncedFile, std::ios::in);
  if (!file) file.open(folder / kSyncedFile);
  file << absl::StrCat(absl::Dec(number, absl::kZeroPad20), "\n");
}

absl::Status ManifestCopier::Refresh(const fs::path& folder) {
  LOOPWISE_ASSIGN_OR_RETURN(std::string current, ReadFile(folder / "CURRENT"));
  const fs::path path = folder / FirstLine(current);
  if (std::error_code error; current == current_ && fs::file_size(path, error) == bytes_) {
    return absl::OkStatus();
  }
  LOOPWISE_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path));
  LOOPWISE_RETURN_IF_ERROR(SyncPath(path));
  LOOPWISE_RETURN_IF_ERROR(ReplaceFile(folder / kCopyFile, current + contents));
  current_ = std::move(current);
  bytes_ = contents.size();
  return absl::OkStatus();
}

absl::Status CheckIntegrity(const fs::path& folder, rocksdb::Options options,
                            const std::string& first_key) {
  const std::vector<std::string> logs = NamesEndingIn(folder, ".log");
  const bool has_tables = !NamesEndingIn(folder, ".sst").empty();
  const Manifest copy = ReadCopy(folder);
  if (logs.empty() && !has_tables && copy.name.empty()) return absl::OkStatus();  // it is new
  LOOPWISE_RETURN_IF_ERROR(CheckManifest(folder, copy));

  uint64_t synced = 0;
  const auto noted = ReadFile(folder / kSyncedFile);
  if (noted.ok() && !absl::SimpleAtoi(*noted, &synced)) synced = 0;  // a power cut may empty it
  // Without the note, the only tail that can pass for torn is one that stops short.
  options.wal_recovery_mode = noted.ok() ? rocksdb::WALRecoveryMode::kPointInTimeRecovery
                                         : rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  const std::string log_names = absl::StrJoin(logs, ", ");
  std::unique_ptr<rocksdb::DB> db;
  const rocksdb::Status status = OpenRocksDb(options, folder, Access::kReadOnly, db);
  if (!status.ok()) return Damaged(folder, status.ToString(), " (its log is ", log_names, ")");
  if (LastSyncBegun(*db) < synced) {
    return Damaged(folder, "its log (", log_names, ") has lost records that had been synced");
  }
  if (std::string value; !noted.ok() && has_tables && db->Get({}, first_key, &value).IsNotFound()) {
    return Damaged(folder, "its MANIFEST does not list the tables that it holds");
  }
  return absl::OkStatus();
}

bool HasDamagedTable(const fs::path& folder, const rocksdb::Options& options) {
  if (NamesEndingIn(folder, ".sst").empty()) return false;
  std::unique_ptr<rocksdb::DB> db;
  const rocksdb::Status status = OpenRocksDb(options, folder, Access::kReadOnly, db);
  return !status.ok() || !ReadsWhole(*db);
}

absl::Status SalvageFolder(const fs::path& folder, rocksdb::Options options) {
  const fs::path kept = folder.string() + ".damaged";
  std::error_code error;
  if (fs::exists(kept, error)) {
    return absl::AlreadyExistsError("--salvage: move " + kept.string() + " out of the way first");
  }
  fs::copy(folder, kept, fs::copy_options::recursive, error);
  if (error) {
    return absl::InternalError("--salvage: cannot make " + kept.string() + ": " + error.message());
  }
  if (const Manifest copy = ReadCopy(folder); !CheckManifest(folder, copy).ok()) {
    if (copy.name.empty()) {
      return absl::DataLossError("--salvage: there is no " + (folder / kCopyFile).string());
    }
    LOOPWISE_RETURN_IF_ERROR(ReplaceFile(folder / copy.name, copy.contents));
    LOOPWISE_RETURN_IF_ERROR(ReplaceFile(folder / "CURRENT", copy.name + "\n"));
  }
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
  options.disable_auto_compactions = true;  // one would stop at a damaged table
  std::unique_ptr<rocksdb::DB> db;
  const rocksdb::Status status = OpenRocksDb(options, folder, Access::kReadWrite, db);
  if (!status.ok()) return absl::DataLossError("--salvage: " + status.ToString());
  if (!ReadsWhole(*db)) LOOPWISE_RETURN_IF_ERROR(Rebuild(std::move(db), folder, options));
  NoteFinishedSync(folder, 0);
  return ManifestCopier().Refresh(folder);
}

}  // namespace loopwise
