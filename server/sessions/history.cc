#include "server/sessions/history.h"

#include <algorithm>
#include <limits>

#include "core/math/infinity.h"
#include "core/status.h"
#include "server/sessions/members.h"
#include "server/store/step_record.h"

namespace loopwise {
namespace {

constexpr size_t kChunkBytes = 1 << 20;
constexpr size_t kReadBytes = 64 << 20;  // bounds the time for one member of a large fleet

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <typename Field>
void AppendRows(const Field& from, int first, int count, int width, Field& to) {
  to.Add(from.begin() + first * width, from.begin() + (first + count) * width);
}

}  // namespace

absl::StatusOr<HistoryReader> HistoryReader::Start(const Store& store, const Session& session,
                                                   const v1::HistoryRequest& request) {
  const v1::Session summary = session.Summary();
  const uint32_t members = std::max(summary.members(), 1U);
  LOOPWISE_RETURN_IF_ERROR(CheckMember("member", request.member(), members));
  HistoryReader reader(store);
  reader.id_ = session.id();
  reader.next_ = request.start();
  reader.stop_ = std::min(request.has_stop() ? request.stop() : kEndOfSteps, summary.next_step());
  reader.outputs_ = static_cast<int>(summary.config().outputs());
  reader.inputs_ = static_cast<int>(summary.config().inputs());
  reader.disturbances_ = static_cast<int>(summary.config().disturbances());
  if (summary.config().has_labels()) reader.labels_ = summary.config().labels();
  reader.members_ = static_cast<int>(members);
  reader.first_ = static_cast<int>(request.member());
  reader.count_ = request.has_member() ? 1 : reader.members_;
  return reader;
}

absl::StatusOr<bool> HistoryReader::Next(v1::HistoryResponse& chunk) {
  const size_t step_bytes =
      16 + static_cast<size_t>(count_) * (16 * (outputs_ + inputs_) + 8 * disturbances_ + 6);
  const size_t goal_bytes = static_cast<size_t>(count_) * 8 * (2 * outputs_ + inputs_);
  if (labels_) *chunk.mutable_labels() = *labels_;
  size_t read = 0;
  size_t event_bytes = 0;
  bool more = false;
  bool damaged = false;
  LOOPWISE_RETURN_IF_ERROR(
      store_->journal().Scan(id_, next_, stop_, [&](uint64_t step, std::string_view bytes) {
        next_ = step;
        const size_t steps = chunk.steps_size();
        // The step that first has a band or a price makes the chunk at most twice as large.
        const bool has_goals = chunk.y_low_size() + chunk.y_high_size() + chunk.price_size() > 0;
        const size_t each = step_bytes + (has_goals ? goal_bytes : 0);
        more = steps > 0 && ((steps + 1) * each + event_bytes > kChunkBytes || read > kReadBytes);
        if (more) return false;
        const auto record = StepRecord::Split(bytes);
        damaged = !record || !record->Parse(request_, response_) || !HasRightSizes();
        if (damaged) return false;
        Append(record->time_us, chunk);
        event_bytes += AppendEvents(chunk);
        read += bytes.size();
        return true;
      }));
  if (damaged) {
    return absl::DataLossError(absl::StrCat("the store: step ", next_, " is damaged"));
  }
  return more;
}

bool HistoryReader::HasRightSizes() const {
  const auto whole_rows = [&](const Doubles& table, int width) {
    return table.empty() || (width > 0 && table.size() % (members_ * width) == 0);
  };
  const auto one_row = [](const Doubles& row, int width) {
    return row.empty() || row.size() == width;
  };
  return request_.y_size() == members_ * outputs_ && response_.u_size() == members_ * inputs_ &&
         whole_rows(request_.r(), outputs_) && whole_rows(request_.applied(), inputs_) &&
         whole_rows(request_.d(), disturbances_) && whole_rows(request_.y_low(), outputs_) &&
         whole_rows(request_.y_high(), outputs_) && whole_rows(request_.price(), inputs_) &&
         one_row(response_.y_low(), outputs_) && one_row(response_.y_high(), outputs_) &&
         one_row(response_.price(), inputs_);
}

void HistoryReader::AppendPresent(const Doubles& table, const Doubles& standing, int width,
                                  double absent, int steps, Doubles& column) const {
  column.Resize(steps * count_ * width, absent);
  if (table.empty() && standing.empty()) return;
  const double* const rows = table.empty() ? standing.data() : table.data();
  const ptrdiff_t stride = table.size() / members_;
  auto to = column.end() - static_cast<ptrdiff_t>(count_) * width;
  for (int member = first_; member < first_ + count_; ++member) {
    to = std::copy_n(rows + member * stride, width, to);
  }
}

size_t HistoryReader::AppendEvents(v1::HistoryResponse& chunk) {
  size_t bytes = 0;
  for (v1::Event& event : *response_.mutable_events()) {
    if (count_ < members_) {
      if (!std::ranges::binary_search(event.members(), static_cast<uint32_t>(first_))) continue;
      event.clear_members();
      event.add_members(first_);
    }
    bytes += event.ByteSizeLong();
    chunk.add_events()->Swap(&event);
  }
  return bytes;
}

void HistoryReader::Append(int64_t time_us, v1::HistoryResponse& chunk) const {
  chunk.add_steps(request_.step());
  chunk.add_times_us(time_us);
  AppendRows(request_.y(), first_, count_, outputs_, *chunk.mutable_y());
  AppendRows(response_.u(), first_, count_, inputs_, *chunk.mutable_u());
  const int steps = chunk.steps_size();
  AppendPresent(request_.r(), {}, outputs_, kNan, steps, *chunk.mutable_r());
  AppendPresent(request_.applied(), {}, inputs_, kNan, steps, *chunk.mutable_applied());
  AppendPresent(request_.d(), {}, disturbances_, kNan, steps, *chunk.mutable_d());
  const auto append_goal = [&](const Doubles& table, const Doubles& standing, int width,
                               double absent, Doubles& column) {
    if (table.size() + standing.size() + column.size() == 0) return;
    AppendPresent(table, standing, width, absent, steps, column);
  };
  append_goal(request_.y_low(), response_.y_low(), outputs_, -kInfinity, *chunk.mutable_y_low());
  append_goal(request_.y_high(), response_.y_high(), outputs_, kInfinity, *chunk.mutable_y_high());
  append_goal(request_.price(), response_.price(), inputs_, 0, *chunk.mutable_price());
  if (response_.member_flags_size() > 0) {
    AppendRows(response_.member_flags(), first_, count_, 1, *chunk.mutable_flags());
    chunk.mutable_phases()->append(response_.member_phases(), first_, count_);
  } else {
    chunk.add_flags(FlagMask(response_));
    chunk.mutable_phases()->push_back(static_cast<char>(response_.phase()));
  }
  std::string& resets = *chunk.mutable_new_episodes();
  const size_t row = resets.size();
  resets.append(count_, request_.new_episode() ? 1 : 0);
  for (const uint32_t member : request_.new_episode_members()) {
    const int index = static_cast<int>(member) - first_;
    if (index >= 0 && index < count_) resets[row + index] = 1;
  }
}

}  // namespace loopwise
