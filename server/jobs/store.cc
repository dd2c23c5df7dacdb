#include "server/jobs/store.h"

#include <rocksdb/convenience.h>
#include <rocksdb/snapshot.h>

#include <utility>

#include "absl/functional/function_ref.h"
#include "core/status.h"
#include "server/jobs/limits.h"
#include "server/store/database.h"

namespace loopwise::jobs {
namespace {

constexpr const char* kFormatKey = "v";
constexpr const char* kFormat = "1";

std::string RecordKey(const std::string& id) { return "j" + id; }
std::string DataKey(const std::string& id, char kind) { return "d" + id + kind; }

std::string RunKey(const std::string& id, char kind, uint64_t run) {
  std::string key = DataKey(id, kind);
  for (int shift = 56; shift >= 0; shift -= 8) key.push_back(static_cast<char>(run >> shift));
  return key;
}

uint64_t RunOf(const rocksdb::Slice& key) {
  uint64_t run = 0;
  for (size_t i = key.size() - 8; i < key.size(); ++i)
    run = run << 8 | static_cast<uint8_t>(key[i]);
  return run;
}

// Calls `visit(key, value)` for the keys from `begin` up to `end`, until it returns false.
absl::Status Scan(rocksdb::DB& db, const std::string& begin, const std::string& end,
                  absl::FunctionRef<bool(rocksdb::Slice, rocksdb::Slice)> visit,
                  const rocksdb::Snapshot* as_of = nullptr) {
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  options.fill_cache = false;
  options.snapshot = as_of;
  const std::unique_ptr<rocksdb::Iterator> at(db.NewIterator(options));
  at->Seek(begin);
  while (at->Valid() && visit(at->key(), at->value())) at->Next();
  return ToStatus(at->status());
}

absl::Status Damaged(absl::string_view what) {
  return absl::DataLossError(absl::StrCat("the stored ", what, " is damaged"));
}

}  // namespace

Store::Store(std::unique_ptr<Database> database) : database_(std::move(database)) {}
Store::~Store() = default;

bool Store::Exists(const std::string& directory) {
  return rocksdb::Env::Default()->FileExists(directory).ok();
}

absl::Status Store::Salvage(const std::string& directory) {
  return Database::Salvage(directory, {.format_key = kFormatKey});
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& directory) {
  LOOPWISE_ASSIGN_OR_RETURN(auto database, Database::Open(directory, {.format_key = kFormatKey}));
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database->Handle());
  std::string format;
  const rocksdb::Status read = db->Get({}, kFormatKey, &format);
  if (!read.IsNotFound()) LOOPWISE_RETURN_IF_ERROR(ToStatus(read));
  if (read.ok() && format != kFormat) {
    return absl::FailedPreconditionError(absl::StrCat("the jobs in ", directory, " have format ",
                                                      format, ", but this server reads ", kFormat));
  }
  return std::unique_ptr<Store>(new Store(std::move(database)));
}

absl::StatusOr<std::vector<stored::JobRecord>> Store::ReadRecords() const {
  std::vector<stored::JobRecord> records;
  bool sound = true;
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  LOOPWISE_RETURN_IF_ERROR(Scan(*db, "j", "k", [&](rocksdb::Slice, rocksdb::Slice value) {
    return sound = records.emplace_back().ParseFromArray(value.data(), value.size());
  }));
  if (!sound) return Damaged("list of jobs");
  return records;
}

absl::StatusOr<v1::GetJobResponse> Store::ReadSpec(const std::string& id) const {
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  std::string bytes;
  const rocksdb::Status read = db->Get({}, DataKey(id, 's'), &bytes);
  if (read.IsNotFound()) return absl::NotFoundError("job: it has been deleted");
  LOOPWISE_RETURN_IF_ERROR(ToStatus(read));
  v1::GetJobResponse spec;
  if (!spec.ParseFromString(bytes)) return Damaged("spec");
  return spec;
}

absl::StatusOr<std::vector<bool>> Store::ReadFinished(const v1::Job& job) const {
  std::vector<bool> finished(job.runs());
  if (job.runs_finished() == 0) return finished;
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  LOOPWISE_RETURN_IF_ERROR(Scan(*db, RunKey(job.id(), 'r', job.start()),
                                RunKey(job.id(), 'r', job.start() + job.runs()),
                                [&](rocksdb::Slice key, rocksdb::Slice) {
                                  finished[RunOf(key) - job.start()] = true;
                                  return true;
                                }));
  return finished;
}

absl::Status Store::ReadResults(const std::string& id, uint64_t& next, uint64_t stop,
                                bool with_curves, v1::ResultsResponse& chunk) const {
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  rocksdb::ManagedSnapshot now(db.get());  // or a run that ends meanwhile would lack its curve
  // Gathers the values of one kind up to run `end`, which it lowers if they fill half a chunk.
  const auto gather = [&](char kind, uint64_t& end, std::string& bytes) {
    return Scan(
        *db, RunKey(id, kind, next), RunKey(id, kind, end),
        [&](rocksdb::Slice key, rocksdb::Slice value) {
          bytes.append(value.data(), value.size());
          if (bytes.size() < kChunkBytes / 2) return true;
          end = RunOf(key) + 1;
          return false;
        },
        now.snapshot());
  };
  uint64_t end = stop;
  std::string curves;
  std::string rows;
  if (with_curves) LOOPWISE_RETURN_IF_ERROR(gather('c', end, curves));
  LOOPWISE_RETURN_IF_ERROR(gather('r', end, rows));
  if (!chunk.ParseFromString(rows + curves)) return Damaged("result of a run");
  while (!chunk.curves().empty() && chunk.curves().rbegin()->run() >= end) {
    chunk.mutable_curves()->RemoveLast();
  }
  next = end;
  return absl::OkStatus();
}

absl::Status Store::Create(const stored::JobRecord& record, const v1::GetJobResponse& spec) {
  rocksdb::WriteBatch batch;
  batch.Put(kFormatKey, kFormat);
  batch.Put(DataKey(record.job().id(), 's'), spec.SerializeAsString());
  batch.Put(RecordKey(record.job().id()), record.SerializeAsString());
  LOOPWISE_RETURN_IF_ERROR(database_->Write(batch));
  return database_->Sync();
}

absl::Status Store::Update(const stored::JobRecord& record, std::span<const RunRecord> results) {
  const std::string& id = record.job().id();
  rocksdb::WriteBatch batch;
  for (const RunRecord& result : results) {
    batch.Put(RunKey(id, 'r', result.run), result.row);
    if (!result.curve.empty()) batch.Put(RunKey(id, 'c', result.run), result.curve);
  }
  batch.Put(RecordKey(id), record.SerializeAsString());
  return database_->Write(batch);
}

absl::Status Store::Delete(const std::string& id) {
  const std::string begin = DataKey(id, 'a');
  const std::string end = DataKey(id, 'z');
  rocksdb::WriteBatch batch;
  batch.Delete(RecordKey(id));
  batch.DeleteRange(begin, end);
  LOOPWISE_RETURN_IF_ERROR(database_->Write(batch));
  // Files that hold nothing else go at once, and the rest with later compactions.
  LOOPWISE_ASSIGN_OR_RETURN(const auto db, database_->Handle());
  const rocksdb::Slice first(begin);
  const rocksdb::Slice last(end);
  rocksdb::DeleteFilesInRange(db.get(), db->DefaultColumnFamily(), &first, &last)
      .PermitUncheckedError();
  return absl::OkStatus();
}

}  // namespace loopwise::jobs
