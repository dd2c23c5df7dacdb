#include "server/store/store.h"

#include <rocksdb/write_batch.h>

#include <algorithm>
#include <utility>

#include "core/status.h"
#include "server/store/database.h"
#include "server/store/keys.h"

namespace loopwise {
namespace {

constexpr char kFormatKey[] = "format";
constexpr char kFormat[] = "1";
constexpr size_t kPartBytes = 1 << 20;

uint64_t Parts(const stored::Location& at) { return (at.bytes() + kPartBytes - 1) / kPartBytes; }

rocksdb::ReadOptions Uncached() { return {/*cksum=*/true, /*cache=*/false}; }

}  // namespace

Store::Store() = default;
Store::~Store() = default;

absl::Status Store::Salvage(const std::string& path) {
  return Database::Salvage(path, {.format_key = kFormatKey});
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path, bool durable,
                                                   size_t buffer_bytes) {
  const size_t each_buffer =
      std::clamp(buffer_bytes / Database::kWriteBuffers, kPartBytes, Database::kLargestWriteBuffer);
  LOOPWISE_ASSIGN_OR_RETURN(
      auto database,
      Database::Open(
          path, {.format_key = kFormatKey, .durable = durable, .write_buffer_bytes = each_buffer}));
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database->Handle());
  std::string format;
  const rocksdb::Status found = db->Get({}, kFormatKey, &format);
  if (found.IsNotFound()) {
    rocksdb::WriteBatch batch;
    batch.Put(kFormatKey, kFormat);
    LOOPWISE_RETURN_IF_ERROR(database->Write(batch));
  } else if (!found.ok()) {
    return ToStatus(found);
  } else if (format != kFormat) {
    return absl::FailedPreconditionError(absl::StrCat(
        path, " is in format ", format, ", from a newer Loopwise; this one reads ", kFormat));
  }
  std::unique_ptr<Store> store(new Store);
  store->database_ = std::move(database);
  LOOPWISE_ASSIGN_OR_RETURN(store->journal_, Journal::Open(*store->database_, path));
  LOOPWISE_ASSIGN_OR_RETURN(store->safety_log_, SafetyLog::Open(path, durable));
  return store;
}

absl::Status Store::ScanHeaders(
    absl::FunctionRef<absl::Status(SessionId, stored::Header)> visit) const {
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  const KeyRange headers(*db, Key::Header(0), Key::EndOfHeaders());
  for (; headers->Valid(); headers->Next()) {
    stored::Header header;
    if (!header.ParseFromArray(headers->value().data(), headers->value().size())) {
      return absl::DataLossError("the store: a session's header is damaged");
    }
    LOOPWISE_RETURN_IF_ERROR(visit(Key::IdOf(headers->key()), std::move(header)));
  }
  return ToStatus(headers->status());
}

absl::Status Store::PutHeader(SessionId id, const stored::Header& header) {
  rocksdb::WriteBatch batch;
  batch.Put(Key::Header(id), header.SerializeAsString());
  return database_->Write(batch);
}

absl::Status Store::PutCheckpoint(SessionId id, std::string_view checkpoint,
                                  stored::Header& header) {
  const stored::Location& old = header.checkpoint();
  stored::Header next = header;
  next.mutable_checkpoint()->set_second_slot(!old.second_slot());
  next.mutable_checkpoint()->set_bytes(checkpoint.size());
  const bool bulky = checkpoint.size() > Database::kBulkBytes;
  LOOPWISE_ASSIGN_OR_RETURN(const auto same_database, database_->Handle());
  rocksdb::WriteBatch batch;
  for (uint64_t part = 0; part < Parts(next.checkpoint()); ++part) {
    batch.Put(Key::Part(id, !old.second_slot(), part),
              checkpoint.substr(part * kPartBytes, kPartBytes));
    if (!bulky) continue;
    LOOPWISE_RETURN_IF_ERROR(database_->WriteUnlogged(batch));
    batch.Clear();
  }
  if (bulky) LOOPWISE_RETURN_IF_ERROR(database_->Flush());
  batch.Put(Key::Header(id), next.SerializeAsString());
  for (uint64_t part = 0; part < Parts(old); ++part) {
    batch.Delete(Key::Part(id, old.second_slot(), part));
  }
  LOOPWISE_RETURN_IF_ERROR(database_->Write(batch));
  if (next.revision() > 0) safety_log_->NoteCheckpoint(id, next.revision());
  header = std::move(next);
  return absl::OkStatus();
}

absl::StatusOr<stored::Checkpoint> Store::GetCheckpoint(SessionId id,
                                                        const stored::Location& at) const {
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  std::string bytes;
  bytes.reserve(at.bytes());
  for (uint64_t part = 0; part < Parts(at); ++part) {
    rocksdb::PinnableSlice value;
    const rocksdb::Status read = db->Get(Uncached(), db->DefaultColumnFamily(),
                                         Key::Part(id, at.second_slot(), part), &value);
    if (read.IsNotFound()) break;
    LOOPWISE_RETURN_IF_ERROR(ToStatus(read));
    bytes.append(value.ToStringView());
  }
  stored::Checkpoint checkpoint;
  if (bytes.size() != at.bytes() || !checkpoint.ParseFromString(bytes)) {
    return absl::DataLossError("the store: a checkpoint is damaged");
  }
  return checkpoint;
}

absl::Status Store::Erase(SessionId id) {
  LOOPWISE_RETURN_IF_ERROR(journal_->Drain());
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  // Each range deletion slows reads until the next flush, so a few keys go one by one.
  constexpr int kFewKeys = 256;
  rocksdb::WriteBatch batch;
  batch.Delete(Key::Header(id));
  for (const auto& [first, last] :
       {std::pair(Key::Part(id, false, 0), Key::Part(id, false, kEndOfSteps)),
        std::pair(Key::Part(id, true, 0), Key::Part(id, true, kEndOfSteps)),
        std::pair(Key::Steps(id, 0), Key::Steps(id, kEndOfSteps))}) {
    const KeyRange keys(*db, first, last);
    for (int count = 0; keys->Valid() && count < kFewKeys; ++count, keys->Next()) {
      batch.Delete(keys->key());
    }
    if (keys->Valid() || !keys->status().ok()) batch.DeleteRange(first, last);
  }
  LOOPWISE_RETURN_IF_ERROR(database_->Write(batch));
  safety_log_->NoteCheckpoint(id, UINT64_MAX);
  return absl::OkStatus();
}

absl::Status Store::Sync() { return database_->Sync(); }
bool Store::healthy() const { return database_->healthy(); }
int64_t Store::DiskBytes() const { return database_->DiskBytes(); }
int64_t Store::TableBytes() const { return database_->TableBytes(); }
void Store::Compact() { database_->Compact(); }

}  // namespace loopwise
