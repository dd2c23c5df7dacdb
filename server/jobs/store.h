// Jobs and their results on disk, in a RocksDB of their own.
//
// Format 1 has these keys. ID is a job's id, and RUN a run's number as 8 big-endian bytes.
//
//   "v"             the format's number, in decimal
//   "j" ID          a stored::JobRecord
//   "d" ID "s"      a v1::GetJobResponse with the job's layout and spec
//   "d" ID "r" RUN  the run's row, as a v1::ResultsResponse
//   "d" ID "c" RUN  its curve, likewise, if it has one
//
// A job's record is written together with each lot of its results, so the two always agree.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/jobs/batch.h"
#include "server/jobs/record.pb.h"

namespace loopwise {
class Database;
}

namespace loopwise::jobs {

// Threads may use it at once.
class Store {
 public:
  static bool Exists(const std::string& directory);
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& directory);
  static absl::Status Salvage(const std::string& directory);
  ~Store();

  absl::StatusOr<std::vector<stored::JobRecord>> ReadRecords() const;
  absl::StatusOr<v1::GetJobResponse> ReadSpec(const std::string& id) const;
  // For each of the job's runs, whether it has a result.
  absl::StatusOr<std::vector<bool>> ReadFinished(const v1::Job& job) const;
  // Adds a chunk of the finished runs from `next` up to `stop`, and moves `next` past them.
  absl::Status ReadResults(const std::string& id, uint64_t& next, uint64_t stop, bool with_curves,
                           v1::ResultsResponse& chunk) const;

  // It waits for the disk, so that a job that was accepted survives a power cut.
  absl::Status Create(const stored::JobRecord& record, const v1::GetJobResponse& spec);
  absl::Status Update(const stored::JobRecord& record, std::span<const RunRecord> results = {});
  absl::Status Delete(const std::string& id);

 private:
  explicit Store(std::unique_ptr<Database> database);

  std::unique_ptr<Database> database_;
};

}  // namespace loopwise::jobs
