// Turns a session's journal into the columns of HistoryResponse, a chunk at a time.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "loopwise/v1/sessions.pb.h"
#include "server/sessions/session.h"
#include "server/store/store.h"

namespace loopwise {

class HistoryReader {
 public:
  static absl::StatusOr<HistoryReader> Start(const Store& store, const Session& session,
                                             const v1::HistoryRequest& request);

  // Fills `chunk`, and says whether more may follow.
  absl::StatusOr<bool> Next(v1::HistoryResponse& chunk);

 private:
  explicit HistoryReader(const Store& store) : store_(&store) {}

  void Append(int64_t time_us, v1::HistoryResponse& chunk) const;
  // Moves the step's events of the members wanted to `chunk`, and returns their size in bytes.
  size_t AppendEvents(v1::HistoryResponse& chunk);

  const Store* store_;
  SessionId id_ = 0;
  uint64_t next_ = 0;
  uint64_t stop_ = 0;
  int outputs_ = 0;
  int inputs_ = 0;
  int members_ = 0;  // at least 1
  int first_ = 0;    // the members wanted
  int count_ = 0;
  v1::StepRequest request_;
  v1::StepResponse response_;
};

}  // namespace loopwise
