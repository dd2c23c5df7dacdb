#include "loopwise/client/session.h"

#include <limits>
#include <utility>

#include "rpc.h"

namespace loopwise::client {
namespace {

template <typename Field, typename Value>
void Assign(Field& field, std::span<const Value> values) {
  field.Clear();
  field.Add(values.begin(), values.end());
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A chunk has no column for a band or a price that none of its steps had. If the other has, it gets
// one.
void MatchColumns(v1::HistoryResponse& chunk, const v1::HistoryResponse& other) {
  if (!other.y_low().empty()) chunk.mutable_y_low()->Resize(chunk.y_size(), -kInfinity);
  if (!other.y_high().empty()) chunk.mutable_y_high()->Resize(chunk.y_size(), kInfinity);
  if (!other.price().empty()) chunk.mutable_price()->Resize(chunk.u_size(), 0);
}

// Whether a StepError with this code shows that the step never counted. After any other failure,
// an earlier try of the same step may have.
bool IsVerdict(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsNotFound(status) ||
         absl::IsFailedPrecondition(status) || absl::IsAborted(status);
}

}  // namespace

// Numbers the steps, and sees that each counts once. Its messages and buffers are reused.
class Session::Stepper {
 public:
  Stepper(const Rpc& rpc, const v1::Session& session, std::optional<uint64_t> writer)
      : rpc_(rpc), id_(session.id()), claimed_(writer.has_value()) {
    request_.set_writer(writer ? *writer : NewWriter());
    request_.set_step(session.next_step());
  }

  absl::Status Step(std::span<const double> y, std::span<const double> r,
                    const StepOptions& options) {
    const Seconds timeout = options.timeout.value_or(rpc_.timeout());
    if (!(timeout.count() > 0)) return absl::InvalidArgumentError("timeout: must be positive");
    const Deadline deadline = After(timeout);
    if (absl::Status ready = Prepare(deadline); !ready.ok()) {
      ++unanswered_;
      return ready;
    }

    Assign(*request_.mutable_y(), y);
    Assign(*request_.mutable_r(), r);
    Assign(*request_.mutable_applied(), options.applied);
    Assign(*request_.mutable_preview(), options.preview);
    Assign(*request_.mutable_d(), options.d);
    Assign(*request_.mutable_y_low(), options.y_low);
    Assign(*request_.mutable_y_high(), options.y_high);
    Assign(*request_.mutable_price(), options.price);
    Assign(*request_.mutable_new_episode_members(), options.new_episode_members);
    request_.set_new_episode(options.new_episode);
    request_.set_unanswered(unanswered_);
    if (absl::Status size = CheckSize(request_); !size.ok()) return size;

    absl::Status status = Deliver(deadline);
    if (status.ok()) {
      unanswered_ = 0;
      last_.Swap(&response_);
    } else if (in_doubt_) {
      ++unanswered_;
    }
    return status;
  }

  const v1::StepResponse& last() const { return last_; }

 private:
  // Finds out which number the next step carries.
  absl::Status Prepare(Deadline deadline) {
    if (!claimed_) return Claim(deadline);
    if (!in_doubt_) return absl::OkStatus();
    absl::Status settled = Deliver(deadline);
    if (in_doubt_) return settled;
    // A step whose answer cannot come in time would be left in doubt too, and so on for ever.
    if (const Deadline now = Clock::now(); deadline - now < now - stream_began_) {
      return absl::DeadlineExceededError("the time went on settling the step before; step again");
    }
    return absl::OkStatus();
  }

  absl::Status Claim(Deadline deadline) {
    v1::ClaimRequest claim;
    claim.set_session(id_);
    claim.set_writer(request_.writer());
    const std::string bytes = claim.SerializeAsString();
    const auto claimed =
        rpc_.Upload<v1::ClaimResponse>(SessionMethod("Claim"), {&bytes, 1}, deadline);
    claimed_ = claimed.ok();
    if (claimed_) request_.set_step(claimed->session().next_step());
    return claimed.status();
  }

  // Sends request_ until it is answered or rejected. Otherwise it is left in doubt.
  absl::Status Deliver(Deadline deadline) {
    in_doubt_ = true;
    return Retry(deadline, [&] {
      if (absl::Status link = Exchange(deadline); !link.ok()) {
        stream_.reset();
        return link;
      }
      if (response_.has_error()) {
        stream_.reset();
        absl::Status error(static_cast<absl::StatusCode>(response_.error().code()),
                           response_.error().message());
        in_doubt_ = !IsVerdict(error);
        return error;
      }
      in_doubt_ = false;
      request_.set_step(request_.step() + 1);
      return absl::OkStatus();
    });
  }

  absl::Status Exchange(Deadline deadline) {
    if (stream_) {
      request_.clear_session();
    } else {
      stream_began_ = Clock::now();
      stream_ = rpc_.Start(SessionMethod("Stream"));
      request_.set_session(id_);
    }
    request_.SerializeToString(&bytes_);
    if (absl::Status link = stream_->Exchange(bytes_, deadline); !link.ok()) return link;
    if (stream_->ended()) return absl::UnavailableError("the server ended the stream");
    if (absl::Status parsed = Parse(stream_->received(), response_); !parsed.ok()) return parsed;
    if (response_.has_error() || response_.step() == request_.step()) return absl::OkStatus();
    return absl::InternalError("the server answered another step");
  }

  const Rpc& rpc_;
  const std::string id_;
  std::unique_ptr<Call> stream_;
  Deadline stream_began_;
  v1::StepRequest request_;
  v1::StepResponse response_, last_;
  std::string bytes_;
  bool claimed_;
  bool in_doubt_ = false;  // request_ may or may not have counted
  uint32_t unanswered_ = 0;
};

Session::Session(std::shared_ptr<const Rpc> rpc, v1::Session info, std::optional<uint64_t> writer)
    : rpc_(std::move(rpc)),
      info_(std::move(info)),
      stepper_(std::make_unique<Stepper>(*rpc_, info_, writer)) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

absl::StatusOr<std::span<const double>> Session::Step(std::span<const double> y,
                                                      std::span<const double> r,
                                                      const StepOptions& options) {
  if (absl::Status status = stepper_->Step(y, r, options); !status.ok()) return status;
  return std::span<const double>(last().u().data(), last().u().size());
}

const v1::StepResponse& Session::last() const { return stepper_->last(); }

absl::StatusOr<v1::Session> Session::Describe() const {
  v1::GetRequest request;
  request.set_session(id());
  const auto response = rpc_->Fetch<v1::GetResponse>(SessionMethod("Get"), request);
  if (!response.ok()) return response.status();
  return response->session();
}

absl::Status Session::Update(v1::UpdateRequest changes) const {
  changes.set_session(id());
  return rpc_->Fetch<v1::UpdateResponse>(SessionMethod("Update"), changes).status();
}

absl::StatusOr<v1::UpdateResponse> Session::TakeOver() const {
  v1::UpdateRequest request;
  request.set_session(id());
  request.set_shadow(false);
  return rpc_->Fetch<v1::UpdateResponse>(SessionMethod("Update"), request);
}

absl::StatusOr<v1::ModelResponse> Session::Model(uint32_t member) const {
  v1::ModelRequest request;
  request.set_session(id());
  request.set_member(member);
  return rpc_->Fetch<v1::ModelResponse>(SessionMethod("Model"), request);
}

absl::StatusOr<v1::PlanResponse> Session::Plan(uint32_t member) const {
  v1::PlanRequest request;
  request.set_session(id());
  request.set_member(member);
  return rpc_->Fetch<v1::PlanResponse>(SessionMethod("Plan"), request);
}

absl::StatusOr<v1::HistoryResponse> Session::History(v1::HistoryRequest range) const {
  range.set_session(id());
  return rpc_->Fetch<v1::HistoryResponse>(
      SessionMethod("History"), range, [](auto& whole, auto& chunk) {
        MoveToEnd(*chunk.mutable_phases(), *whole.mutable_phases());
        MoveToEnd(*chunk.mutable_new_episodes(), *whole.mutable_new_episodes());
        MatchColumns(whole, chunk);
        MatchColumns(chunk, whole);
        whole.clear_labels();  // every chunk repeats them
        whole.MergeFrom(chunk);
      });
}

absl::StatusOr<std::string> Session::Snapshot() const {
  v1::SnapshotRequest request;
  request.set_session(id());
  auto response = rpc_->Fetch<v1::SnapshotResponse>(
      SessionMethod("Snapshot"), request,
      [](auto& whole, auto& part) { MoveToEnd(*part.mutable_chunk(), *whole.mutable_chunk()); });
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_chunk());
}

absl::Status Session::Delete() const {
  v1::DeleteRequest request;
  request.set_session(id());
  return Deleted(rpc_->Fetch<v1::DeleteResponse>(SessionMethod("Delete"), request).status());
}

}  // namespace loopwise::client
