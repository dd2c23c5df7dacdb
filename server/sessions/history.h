// Turns a session's journal into the columns of HistoryResponse, a chunk at a time.
#pragma once

#include <cstdint>
#include <optional>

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

  using Doubles = google::protobuf::RepeatedField<double>;

  // Whether each part of the step in hand has a size that Append can take.
  bool HasRightSizes() const;
  void Append(int64_t time_us, v1::HistoryResponse& chunk) const;
  // Makes `column` as long as `steps`, and ends it with the first row of each wanted member's
  // `table`, or else with `standing`. Where there is neither, it holds `absent`.
  void AppendPresent(const Doubles& table, const Doubles& standing, int width, double absent,
                     int steps, Doubles& column) const;
  // Moves the step's events of the members wanted to `chunk`, and returns their size in bytes.
  size_t AppendEvents(v1::HistoryResponse& chunk);

  const Store* store_;
  SessionId id_ = 0;
  uint64_t next_ = 0;
  uint64_t stop_ = 0;
  int outputs_ = 0;
  int inputs_ = 0;
  int disturbances_ = 0;
  std::optional<v1::Labels> labels_;
  int members_ = 0;  // at least 1
  int first_ = 0;    // the members wanted
  int count_ = 0;
  v1::StepRequest request_;
  v1::StepResponse response_;
};

}  // namespace loopwise
