#include "server/sessions/members.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/control/guard.h"
#include "core/control/lanes.h"
#include "core/control/loop.h"
#include "core/control/unwrapper.h"
#include "core/status.h"
#include "server/factory/convert.h"
#include "server/factory/factory.h"
#include "server/sessions/huge_pages.h"
#include "server/sessions/parallel_for.h"

namespace loopwise {
namespace {

// Members are built and stepped in groups, each on one core. There are enough to share out evenly.
// A member of `auto` that redesigns takes as long as a thousand others, so its groups are smaller.
size_t GroupSize(const v1::LoopConfig& config, size_t count) {
  constexpr size_t kGroupsOfAuto = 128;
  if (config.controller().has_auto_()) return std::max<size_t>(count / kGroupsOfAuto, 1);
  return std::clamp<size_t>(count / 8 / LoopLanes::kCount, 1, 16) * LoopLanes::kCount;
}

// Of values that hold `count` equal shares, those of `taken` members from `first` on.
Values Share(const Doubles& values, size_t count, size_t first, size_t taken = 1) {
  const size_t size = static_cast<size_t>(values.size()) / count;
  return {values.data() + first * size, taken * size};
}

StepInput InputOf(const v1::StepRequest& request, size_t count, size_t member) {
  const auto own = [&](const Doubles& values) {
    return values.empty() ? Values() : Share(values, count, member);
  };
  return {.y = own(request.y()),
          .r = own(request.r()),
          .applied = own(request.applied()),
          .preview = own(request.preview()),
          .unanswered = request.unanswered(),
          .d = own(request.d()),
          .y_low = own(request.y_low()),
          .y_high = own(request.y_high()),
          .price = own(request.price())};
}

// Moves each on to the next member's share.
void Advance(auto&... shares) {
  ((shares = Values(shares.data() + shares.size(), shares.size())), ...);
}

// `row` is the size of one step's values, for all members.
absl::Status CheckTable(const char* field, size_t size, size_t row, const char* what, size_t most) {
  if (size == 0) return absl::OkStatus();
  if (row == 0)
    return Invalid(field, ": the session has no ", what, "; declare them when opening it");
  if (size % row != 0) {
    return Invalid(field, ": its ", size, " values are not whole steps of ", row, " ", what);
  }
  if (size / row <= most) return absl::OkStatus();
  return Invalid(field, ": it has ", size / row, " steps, and the limit is ", most);
}

absl::Status Abandoned() { return absl::CancelledError("the client has given up the call"); }

// Loops whose readings wrap keep a copy of the longest preview and the longest two edges of a band
// that they were sent. None of the three is larger than the message that it came in.
size_t UnwrappedTableBytes(Loop& first, size_t count) {
  if (!Unwrapper::AnyIn(first.problem())) return 0;
  const auto table = [&](size_t rows) {
    return std::min<size_t>(sizeof(double) * count * first.problem().outputs * rows,
                            kMaxMessageBytes);
  };
  const bool has_band = first.controller().Honours().bands_and_prices;
  return table(kMaxPreview) + (has_band ? 2 * table(kMaxForecast) : 0);
}

Members::Size SizeOf(Loop& first, size_t count, const v1::LoopConfig& config) {
  // What each member costs besides its loop: the allocator's bookkeeping for some twenty blocks.
  constexpr size_t kBookkeepingBytes = 512;
  // A value of a step is held in a request, a response and a record, each with its transit copies.
  constexpr size_t kBytesPerValue = 128;
  std::string state;
  StateArchive archive(&state);
  first.Archive(archive);
  const size_t each = std::max(first.Bytes() + kBookkeepingBytes, state.size());
  const size_t shared = kBytesPerValue * count *
                            std::max({config.outputs(), config.inputs(), config.disturbances()}) +
                        config.SpaceUsedLong();
  // Lanes copy part of each loop.
  const size_t copies = count > 1 && config.controller().has_tracker() ? 2 : 1;
  return {.bytes = static_cast<int64_t>(count * each * copies + shared +
                                        UnwrappedTableBytes(first, count)),
          .copy_bytes = static_cast<int64_t>(count * each + shared)};
}

void SetFlags(uint32_t mask, v1::StepResponse& response) {
  response.clear_flags();
  for (; mask != 0; mask &= mask - 1) {
    response.add_flags(static_cast<v1::Flag>(std::countr_zero(mask)));
  }
}

}  // namespace

uint32_t FlagMask(const v1::StepResponse& response) {
  uint32_t mask = 0;
  for (const int flag : response.flags()) mask |= 1U << (flag & 31);
  return mask;
}

void AddFlags(uint32_t mask, v1::StepResponse& response) {
  SetFlags(FlagMask(response) | mask, response);
  for (uint32_t& flags : *response.mutable_member_flags()) flags |= mask;
}

absl::Status CheckMember(const char* field, uint32_t member, size_t count) {
  if (member < count) return absl::OkStatus();
  return Invalid(field, ": there is no member ", member, " among ", count);
}

struct Members::Group {
  size_t first = 0, count = 0;
  std::unique_ptr<LoopBank> bank;  // steps them in vector lanes, where that pays
  bool in_lanes = false;           // the bank took the step that is yet to be learned from
};

Members::Members() : lane_memory_(HugePages()) {}
Members::~Members() = default;

absl::StatusOr<std::unique_ptr<Members>> Members::Build(v1::LoopConfig config, uint32_t members,
                                                        absl::FunctionRef<absl::Status(Size)> admit,
                                                        const std::atomic<bool>& abandoned) {
  if (members > kMaxMembers) {
    return Invalid("count: a fleet has at most ", kMaxMembers, " members, not ", members);
  }
  std::unique_ptr<Members> built(new Members);
  built->fleet_ = members > 0;
  const size_t count = std::max(members, 1U);
  LOOPWISE_ASSIGN_OR_RETURN(auto first, BuildLoop(config));
  const uint64_t values =
      count * std::max({config.outputs(), config.inputs(), config.disturbances()});
  if (values > kMaxFleetValues) {
    return Invalid("count: a step of this fleet would carry ", values, " values, and the limit is ",
                   kMaxFleetValues);
  }
  const Size size = built->size_ = SizeOf(*first, count, config);
  if (std::cmp_greater(size.bytes, kMaxSessionBytes)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("count: this fleet would take ", size.bytes >> 20, " MiB, and the limit is ",
                     kMaxSessionBytes >> 20, "; open several smaller fleets"));
  }
  if (abandoned) return Abandoned();
  LOOPWISE_RETURN_IF_ERROR(admit(size));
  built->loops_.push_back(std::move(first));
  LOOPWISE_RETURN_IF_ERROR(built->BuildOthers(config, count, abandoned));
  if (config.controller().has_auto_()) {
    config.mutable_controller()->mutable_auto_()->clear_log_y();
    config.mutable_controller()->mutable_auto_()->clear_log_u();
    config.mutable_controller()->mutable_auto_()->clear_log_d();
  }
  built->config_ = std::move(config);
  built->events_ = EventFinder(count);
  built->reset_.resize(count);
  built->verdicts_.resize(count);
  built->NoteSettings();
  return built;
}

absl::Status Members::BuildOthers(const v1::LoopConfig& config, size_t count,
                                  const std::atomic<bool>& abandoned) {
  loops_.resize(count);
  for (size_t first = 0; first < count; first += groups_.back().count) {
    groups_.push_back({first, std::min(GroupSize(config, count), count - first)});
  }
  std::vector<absl::Status> outcomes(groups_.size());
  const auto build = [&](Group& group) -> absl::Status {
    std::optional<v1::LoopConfig> own;
    for (size_t member = std::max<size_t>(group.first, 1); member < group.first + group.count;
         ++member) {
      if (abandoned) return Abandoned();
      loops_[member] = loops_[0]->Twin(config.seed() + member);
      if (loops_[member] != nullptr) continue;
      if (!own) own = config;
      own->set_seed(config.seed() + member);
      LOOPWISE_ASSIGN_OR_RETURN(loops_[member], BuildLoop(*own));
    }
    return absl::OkStatus();
  };
  ParallelFor(groups_.size(), [&](size_t index) { outcomes[index] = build(groups_[index]); });
  for (const absl::Status& outcome : outcomes) LOOPWISE_RETURN_IF_ERROR(outcome);
  for (Group& group : groups_) {
    group.bank = LoopBank::Join(std::span(loops_).subspan(group.first, group.count), &lane_memory_);
  }
  return absl::OkStatus();
}

absl::Status Members::CheckSizes(const v1::StepRequest& request) const {
  const size_t count = loops_.size();
  const auto check = [&](const char* field, size_t size, size_t width, const char* channels) {
    if (size == count * width) return absl::OkStatus();
    return Invalid(field, ": it has ", size, " values, but the ",
                   fleet_ ? absl::StrCat("fleet has ", count, " members of ") : "session has ",
                   width, " ", channels);
  };
  LOOPWISE_RETURN_IF_ERROR(check("y", request.y_size(), config_.outputs(), "outputs"));
  if (request.r_size() > 0) {
    LOOPWISE_RETURN_IF_ERROR(check("r", request.r_size(), config_.outputs(), "outputs"));
  }
  if (request.applied_size() > 0) {
    LOOPWISE_RETURN_IF_ERROR(check("applied", request.applied_size(), config_.inputs(), "inputs"));
  }
  if ((request.preview_size() | request.d_size() | request.y_low_size() | request.y_high_size() |
       request.price_size()) != 0) {
    const size_t outputs = count * config_.outputs();
    LOOPWISE_RETURN_IF_ERROR(
        CheckTable("preview", request.preview_size(), outputs, "references", kMaxPreview));
    LOOPWISE_RETURN_IF_ERROR(CheckTable("d", request.d_size(), count * config_.disturbances(),
                                        "disturbances", kMaxForecast));
    LOOPWISE_RETURN_IF_ERROR(
        CheckTable("y_low", request.y_low_size(), outputs, "outputs", kMaxForecast));
    LOOPWISE_RETURN_IF_ERROR(
        CheckTable("y_high", request.y_high_size(), outputs, "outputs", kMaxForecast));
    LOOPWISE_RETURN_IF_ERROR(CheckTable("price", request.price_size(), count * config_.inputs(),
                                        "inputs", kMaxForecast));
  }
  for (const uint32_t member : request.new_episode_members()) {
    LOOPWISE_RETURN_IF_ERROR(CheckMember("new_episode_members", member, count));
  }
  return absl::OkStatus();
}

absl::Status Members::Check(const v1::StepRequest& request) const {
  LOOPWISE_RETURN_IF_ERROR(CheckSizes(request));
  const bool has_band = !request.y_low().empty() || !request.y_high().empty();
  if (!has_band && !request.r().empty() && request.price().empty()) return absl::OkStatus();
  // Only a crossed band can differ between members.
  for (size_t member = 0; member < (has_band ? loops_.size() : 1); ++member) {
    const absl::Status status = loops_[member]->Check(InputOf(request, loops_.size(), member));
    if (!status.ok())
      return member == 0 ? status : Invalid(status.message(), " of member ", member);
  }
  return absl::OkStatus();
}

void Members::ComposeReasons() {
  const auto& names = config_.labels().outputs();
  for (size_t member = 0; member < verdicts_.size(); ++member) {
    const char*& reason = verdicts_[member].reason;
    if (reason == nullptr) continue;
    const Guard& guard = loops_[member]->guard();
    // The guard's comes first, since a bad signal is often why the controller complains.
    const char* const second = guard.second_reason() == nullptr ? nullptr : reason;
    const char* const first = second == nullptr ? reason : guard.second_reason();
    const int output = names.empty() ? -1 : guard.OutputBehind(first);
    if (output < 0 && second == nullptr) continue;
    std::string& text = composed_reasons_[{output, first, second}];
    if (text.empty()) {
      text = output < 0 ? first : absl::StrCat(names[output], ": ", first);
      if (second != nullptr) absl::StrAppend(&text, "; also, ", second);
    }
    reason = text.c_str();
  }
}

void Members::Act(const v1::StepRequest& request, uint32_t server_flags,
                  v1::StepResponse& response) {
  const bool gap = (server_flags & kGap) != 0;
  response.Clear();
  response.set_step(request.step());
  response.mutable_u()->Resize(static_cast<int>(loops_.size() * config_.inputs()), 0);
  const MutableValues u(response.mutable_u()->mutable_data(), response.u_size());
  ActAll(request, gap, /*may_use_lanes=*/true, u);
  ComposeReasons();
  if (own_goals_ != nullptr) response.MergeFrom(*own_goals_);

  Phase phase = Phase::kIdentifying;
  uint32_t flags = server_flags;
  for (size_t member = 0; const Verdict& verdict : verdicts_) {
    phase = std::max(phase, verdict.phase);
    flags |= verdict.flags;
    if (verdict.reason != nullptr && response.message().empty()) {
      response.set_message(fleet_ ? absl::StrCat("member ", member, ": ", verdict.reason)
                                  : verdict.reason);
    }
    ++member;
  }
  response.set_phase(static_cast<v1::Phase>(phase));
  SetFlags(flags, response);
  events_.Find(verdicts_, response);
  if (!fleet_) return;
  response.mutable_member_phases()->resize(verdicts_.size());
  response.mutable_member_flags()->Resize(static_cast<int>(verdicts_.size()), 0);
  std::ranges::transform(verdicts_, response.mutable_member_phases()->begin(),
                         [](const Verdict& verdict) { return static_cast<char>(verdict.phase); });
  std::ranges::transform(verdicts_, response.mutable_member_flags()->begin(),
                         [&](const Verdict& verdict) { return verdict.flags | server_flags; });
}

void Members::ActAll(const v1::StepRequest& request, bool gap, bool may_use_lanes,
                     MutableValues u) {
  const size_t inputs = config_.inputs();
  const size_t count = verdicts_.size();
  const bool plain = may_use_lanes && !gap && !request.new_episode() && request.unanswered() == 0 &&
                     request.applied().empty() && request.preview().empty();
  const bool has_tables =
      (request.d_size() | request.y_low_size() | request.y_high_size() | request.price_size()) != 0;
  std::ranges::fill(reset_, request.new_episode() || gap);
  for (const uint32_t member : request.new_episode_members()) reset_[member] = 1;
  ParallelFor(groups_.size(), [&](size_t index) {
    Group& group = groups_[index];
    group.in_lanes =
        plain && group.bank != nullptr &&
        std::ranges::count(std::span(reset_).subspan(group.first, group.count), 1) == 0;
    if (group.in_lanes) {
      return group.bank->Act(Share(request.y(), count, group.first, group.count),
                             Share(request.r(), count, group.first, group.count),
                             u.subspan(group.first * inputs, group.count * inputs),
                             std::span(verdicts_).subspan(group.first, group.count));
    }
    if (group.bank != nullptr) group.bank->Sync();
    StepInput input = InputOf(request, count, group.first);
    for (size_t member = group.first; member < group.first + group.count; ++member) {
      input.new_episode = reset_[member] != 0;
      verdicts_[member] = loops_[member]->Act(input, u.subspan(member * inputs, inputs));
      Advance(input.y, input.r, input.applied, input.preview);
      if (has_tables) Advance(input.d, input.y_low, input.y_high, input.price);
    }
  });
}

void Members::Learn() {
  ParallelFor(groups_.size(), [&](size_t index) {
    const Group& group = groups_[index];
    if (group.in_lanes) return group.bank->Learn();
    for (const auto& loop : std::span(loops_).subspan(group.first, group.count)) loop->Learn();
  });
}

const std::vector<std::unique_ptr<Loop>>& Members::loops() {
  for (const Group& group : groups_) {
    if (group.bank != nullptr) group.bank->Sync();
  }
  return loops_;
}

void Members::Refresh(size_t index) {
  if (groups_[index].bank != nullptr) groups_[index].bank->Refresh();
}

absl::Status Members::Replay(const v1::StepRequest& request, const v1::StepResponse& recorded) {
  LOOPWISE_RETURN_IF_ERROR(CheckSizes(request));
  if (static_cast<size_t>(recorded.u_size()) != loops_.size() * config_.inputs()) {
    return absl::DataLossError("the store: a recorded action has the wrong size");
  }
  LOOPWISE_RETURN_IF_ERROR(events_.Follow(recorded.events()));
  std::vector<double> again(recorded.u_size());
  ActAll(request, (FlagMask(recorded) & kGap) != 0, /*may_use_lanes=*/false, again);
  for (size_t member = 0; member < loops_.size(); ++member) {
    loops_[member]->Override(Share(recorded.u(), loops_.size(), member));
  }
  Learn();
  return absl::OkStatus();
}

absl::Status Members::Update(const v1::UpdateRequest& request,
                             absl::FunctionRef<absl::Status()> commit) {
  Change change{.limits = ToLimits(request.limits()),
                .y_low = ToVector(request.y_low()),
                .y_high = ToVector(request.y_high()),
                .band_cost = ToVector(request.band_cost()),
                .price = ToVector(request.price())};
  if (request.has_cost()) {
    LOOPWISE_ASSIGN_OR_RETURN(change.cost, ToCost(request.cost()));
  }
  if (request.has_frozen()) change.frozen = request.frozen();
  if (request.has_shadow()) change.shadow = request.shadow();
  const auto& all = loops();
  const Problem former_problem = all[0]->problem();
  const Mode former_mode = all[0]->mode();
  // Members have learned different things, so one may refuse what those before it took.
  size_t changed = 0;
  absl::Status status;
  while (changed < all.size() && (status = all[changed]->Update(change)).ok()) ++changed;
  if (changed > 0) status = Within(absl::StrCat("member ", changed, ": "), status);
  if (status.ok()) status = commit();
  for (const auto& loop : std::span(all).first(changed)) {
    if (!status.ok()) {
      loop->Revert(former_problem, former_mode).IgnoreError();  // it ran with these until now
    } else if (request.resume()) {                              // last, since it cannot be undone
      loop->guard().Resume();
    }
  }
  NoteSettings();
  return status;
}

void Members::NoteSettings() {
  const Problem& problem = loops_[0]->problem();
  const Limits& limits = problem.limits;
  bounded_ = limits.y_min.array().isFinite().any() || limits.y_max.array().isFinite().any();
  v1::StepResponse goals;
  if (problem.y_low.array().isFinite().any()) *goals.mutable_y_low() = ToProto(problem.y_low);
  if (problem.y_high.array().isFinite().any()) *goals.mutable_y_high() = ToProto(problem.y_high);
  if ((problem.price.array() != 0).any()) *goals.mutable_price() = ToProto(problem.price);
  own_goals_ = goals.ByteSizeLong() > 0 ? std::make_unique<v1::StepResponse>(goals) : nullptr;
}

bool Members::MayTrip(const v1::StepRequest& request) const {
  if (!bounded_) return false;
  if (!config_.period().empty()) return true;  // the bounds are on the unwrapped reading
  const Limits& limits = loops_[0]->problem().limits;
  for (Eigen::Index output = 0; const double y : request.y()) {
    if (y < limits.y_min[output] || y > limits.y_max[output]) return true;
    if (++output == limits.y_min.size()) output = 0;
  }
  return false;
}

// A loop leaves the lanes for a reading that trips it, so its own guard is always up to date.
std::string Members::Trips() const {
  std::string trips;
  for (size_t member = 0; member < loops_.size(); ++member) {
    if (!loops_[member]->guard().tripped()) continue;
    trips.resize(member / 8 + 1);
    trips.back() = static_cast<char>(trips.back() | 1 << member % 8);
  }
  return trips;
}

bool Members::Trip(std::string_view trips) {
  const std::string before = Trips();
  const auto& all = loops();
  for (size_t member = 0; member < std::min(all.size(), 8 * trips.size()); ++member) {
    if ((trips[member / 8] >> member % 8 & 1) != 0) all[member]->guard().Trip();
  }
  return Trips() != before;
}

absl::StatusOr<v1::ModelResponse> Members::Describe(uint32_t member) {
  LOOPWISE_RETURN_IF_ERROR(CheckMember("member", member, loops_.size()));
  Refresh(member / groups_[0].count);
  const Description known = loops_[member]->Describe();
  v1::ModelResponse model;
  if (known.A.size() > 0) *model.mutable_a() = ToProto(known.A);
  if (known.B.size() > 0) *model.mutable_b() = ToProto(known.B);
  if (known.C.size() > 0) *model.mutable_c() = ToProto(known.C);
  if (known.E.size() > 0) *model.mutable_e() = ToProto(known.E);
  if (known.K.size() > 0) *model.mutable_k() = ToProto(known.K);
  *model.mutable_offset() = ToProto(known.offset);
  *model.mutable_y_offset() = ToProto(known.y_offset);
  *model.mutable_fit() = ToProto(known.fit);
  for (const auto& [name, matrix] : known.matrices) {
    (*model.mutable_matrices())[name] = ToProto(matrix);
  }
  model.mutable_figures()->insert(known.figures.begin(), known.figures.end());
  model.set_ready(known.ready);
  model.set_verdict(known.verdict);
  if (config_.has_labels()) *model.mutable_labels() = config_.labels();
  return model;
}

absl::StatusOr<v1::PlanResponse> Members::Plan(uint32_t member) {
  LOOPWISE_RETURN_IF_ERROR(CheckMember("member", member, loops_.size()));
  Refresh(member / groups_[0].count);
  const Prediction expected = loops_[member]->Plan();
  v1::PlanResponse plan;
  if (expected.y.size() > 0) *plan.mutable_y() = ToProto(expected.y);
  if (expected.u.size() > 0) *plan.mutable_u() = ToProto(expected.u);
  if (config_.has_labels()) *plan.mutable_labels() = config_.labels();
  return plan;
}

void Members::Save(std::string& state) {
  StateArchive archive(&state);
  ParallelFor(groups_.size(), [&](size_t index) { Refresh(index); });
  // To grow would hold two copies for a moment, whereas pages that are never touched cost nothing.
  state.reserve(2 * size_.copy_bytes);
  for (const auto& loop : loops_) loop->Archive(archive);
}

absl::Status Members::Restore(std::string_view state, int version) {
  if (version < 1 || version > kStateVersion) {
    return Invalid("state: it is in format ", version, ", and this Loopwise reads 1 to ",
                   kStateVersion, "; use a newer server");
  }
  StateArchive archive(state, version);
  for (const auto& loop : loops()) loop->Archive(archive);
  NoteSettings();
  return archive.Finish();
}

}  // namespace loopwise
