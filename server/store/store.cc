#include "server/store/store.h"

#include <endian.h>
#include <rocksdb/write_batch.h>

#include <array>
#include <cstring>
#include <utility>

#include "core/status.h"
#include "server/store/database.h"

namespace loopwise {
namespace {

constexpr char kFormatKey[] = "format";
constexpr char kFormat[] = "1";
constexpr size_t kPartBytes = 256 << 10;  // a step may have to wait for one part

// A kind, a session and a number, big-endian so that keys sort by number.
class Key {
 public:
  static Key Header(SessionId id) { return {'h', id, 0}; }
  static Key Part(SessionId id, bool second_slot, uint64_t part) {
    return {second_slot ? 'b' : 'a', id, part};
  }
  static Key Step(SessionId id, uint64_t step) { return {'s', id, step}; }

  static SessionId IdOf(const rocksdb::Slice& key) { return Read(key.data() + 1); }
  static uint64_t NumberOf(const rocksdb::Slice& key) { return Read(key.data() + 9); }

  operator rocksdb::Slice() const { return {bytes_.data(), bytes_.size()}; }  // NOLINT
  rocksdb::Slice kind() const { return {bytes_.data(), 1}; }
  rocksdb::Slice session() const { return {bytes_.data(), 9}; }

 private:
  Key(char kind, SessionId id, uint64_t number) : bytes_{kind} {
    const std::array<uint64_t, 2> words = {htobe64(id), htobe64(number)};
    std::memcpy(&bytes_[1], words.data(), sizeof(words));
  }

  static uint64_t Read(const char* bytes) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof(word));
    return be64toh(word);
  }

  std::array<char, 17> bytes_;
};

uint64_t Parts(const stored::Location& at) { return (at.bytes() + kPartBytes - 1) / kPartBytes; }

rocksdb::ReadOptions Uncached() { return {/*cksum=*/true, /*cache=*/false}; }

}  // namespace

Store::Store(std::unique_ptr<Database> database) : database_(std::move(database)) {}
Store::~Store() = default;

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path, bool durable) {
  LOOPWISE_ASSIGN_OR_RETURN(auto database, Database::Open(path, durable));
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database->Handle());
  std::string format;
  const rocksdb::Status found = db->Get({}, kFormatKey, &format);
  if (found.IsNotFound()) {
    rocksdb::WriteBatch batch;
    batch.Put(kFormatKey, kFormat);
    LOOPWISE_RETURN_IF_ERROR(database->Write(batch, false));
  } else if (!found.ok()) {
    return ToStatus(found);
  } else if (format != kFormat) {
    return absl::FailedPreconditionError(absl::StrCat(
        path, " is in format ", format, ", from a newer Loopwise; this one reads ", kFormat));
  }
  return std::unique_ptr<Store>(new Store(std::move(database)));
}

absl::Status Store::ScanSessions(SessionVisitor visit) const {
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  const std::unique_ptr<rocksdb::Iterator> headers(db->NewIterator(Uncached()));
  const std::unique_ptr<rocksdb::Iterator> steps(db->NewIterator({}));
  const Key first = Key::Header(0);
  for (headers->Seek(first); headers->Valid() && headers->key().starts_with(first.kind());
       headers->Next()) {
    const SessionId id = Key::IdOf(headers->key());
    stored::Header header;
    if (!header.ParseFromArray(headers->value().data(), headers->value().size())) {
      return absl::DataLossError("the session store: a header is damaged");
    }
    const Key end = Key::Step(id, kEndOfSteps);
    steps->SeekForPrev(end);
    if (steps->Valid() && steps->key().starts_with(end.session())) {
      visit(id, std::move(header), Key::NumberOf(steps->key()), steps->value().ToStringView());
    } else {
      visit(id, std::move(header), 0, {});
    }
  }
  return ToStatus(headers->status());
}

absl::Status Store::PutHeader(SessionId id, const stored::Header& header) {
  rocksdb::WriteBatch batch;
  batch.Put(Key::Header(id), header.SerializeAsString());
  return database_->Write(batch, false);
}

absl::Status Store::PutCheckpoint(SessionId id, std::string_view checkpoint,
                                  stored::Header& header) {
  const stored::Location& old = header.checkpoint();
  stored::Header next = header;
  next.mutable_checkpoint()->set_second_slot(!old.second_slot());
  next.mutable_checkpoint()->set_bytes(checkpoint.size());
  rocksdb::WriteBatch batch;
  for (uint64_t part = 0; part < Parts(next.checkpoint()); ++part) {
    if (part > 0) LOOPWISE_RETURN_IF_ERROR(database_->Write(batch, false));
    batch.Clear();
    batch.Put(Key::Part(id, !old.second_slot(), part),
              checkpoint.substr(part * kPartBytes, kPartBytes));
  }
  batch.Put(Key::Header(id), next.SerializeAsString());
  for (uint64_t part = 0; part < Parts(old); ++part) {
    batch.Delete(Key::Part(id, old.second_slot(), part));
  }
  LOOPWISE_RETURN_IF_ERROR(database_->Write(batch, false));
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
    LOOPWISE_RETURN_IF_ERROR(ToStatus(db->Get(Uncached(), db->DefaultColumnFamily(),
                                              Key::Part(id, at.second_slot(), part), &value)));
    bytes.append(value.ToStringView());
  }
  stored::Checkpoint checkpoint;
  if (bytes.size() != at.bytes() || !checkpoint.ParseFromString(bytes)) {
    return absl::DataLossError("the session store: a checkpoint is damaged");
  }
  return checkpoint;
}

absl::Status Store::AppendStep(SessionId id, uint64_t step, std::string_view record) {
  rocksdb::WriteBatch batch(record.size() + 64);
  batch.Put(Key::Step(id, step), record);
  return database_->Write(batch, true);
}

absl::Status Store::ScanSteps(SessionId id, uint64_t start, uint64_t stop,
                              StepVisitor visit) const {
  if (start >= stop) return absl::OkStatus();
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  const Key end = Key::Step(id, stop);
  const rocksdb::Slice bound = end;
  rocksdb::ReadOptions options = Uncached();
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> steps(db->NewIterator(options));
  for (steps->Seek(Key::Step(id, start)); steps->Valid(); steps->Next()) {
    if (!visit(Key::NumberOf(steps->key()), steps->value().ToStringView())) break;
  }
  return ToStatus(steps->status());
}

absl::Status Store::EraseSteps(SessionId id, uint64_t start, uint64_t stop) {
  rocksdb::WriteBatch batch;
  batch.DeleteRange(Key::Step(id, start), Key::Step(id, stop));
  return database_->Write(batch, false);
}

absl::Status Store::Erase(SessionId id) {
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  // Each range deletion slows reads until the next flush, so a few keys go one by one.
  constexpr int kFewKeys = 256;
  rocksdb::WriteBatch batch;
  batch.Delete(Key::Header(id));
  for (const auto& [first, last] :
       {std::pair(Key::Part(id, false, 0), Key::Part(id, false, kEndOfSteps)),
        std::pair(Key::Part(id, true, 0), Key::Part(id, true, kEndOfSteps)),
        std::pair(Key::Step(id, 0), Key::Step(id, kEndOfSteps))}) {
    const rocksdb::Slice bound = last;
    rocksdb::ReadOptions options = Uncached();
    options.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> keys(db->NewIterator(options));
    keys->Seek(first);
    for (int count = 0; keys->Valid() && count < kFewKeys; ++count, keys->Next()) {
      batch.Delete(keys->key());
    }
    if (keys->Valid() || !keys->status().ok()) batch.DeleteRange(first, last);
  }
  return database_->Write(batch, false);
}

bool Store::healthy() const { return database_->healthy(); }
int64_t Store::DiskBytes() const { return database_->DiskBytes(); }
void Store::Compact() { database_->Compact(); }

}  // namespace loopwise
