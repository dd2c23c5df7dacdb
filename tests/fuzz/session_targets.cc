// Whatever requests or snapshots come, an action is finite and within its limits, and a session's
// own snapshot goes on with the same bits.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "server/log.h"
#include "server/sessions/registry.h"
#include "server/sessions/snapshot.h"
#include "tests/fuzz/script.pb.h"
#include "tests/fuzz/target.h"

namespace loopwise {
namespace {

// These keep one input quick; the server's own limits are far higher.
constexpr uint32_t kMostRepeats = 60;
constexpr int kMostActions = 8;
constexpr uint32_t kMostMembers = 17;
constexpr uint32_t kMostChannels = 8;

void Require(bool holds, absl::string_view promise) {
  if (holds) return;
  std::cerr << "broken: " << promise << '\n';
  std::abort();
}

class Host {
 public:
  Host() : folder_(std::filesystem::temp_directory_path() / "loopwise-fuzz-XXXXXX") {
    Require(mkdtemp(folder_.data()) != nullptr, "a temporary folder");
    SetLogLevel(LogLevel::kError);
    registry_ = *Registry::Start(
        {.directory = folder_, .durable = false, .max_memory_bytes = 256 << 20}, counters_);
  }
  ~Host() {
    registry_.reset();
    std::filesystem::remove_all(folder_);
  }

  // Null if it is refused. The session is deleted with the last pointer to it.
  std::shared_ptr<Session> Open(v1::OpenRequest request) {
    request.clear_request_id();
    request.clear_writer();
    return Own(registry_->Open(request, abandoned_));
  }
  std::shared_ptr<Session> Restore(std::string_view snapshot) {
    auto start = DecodeSnapshot(snapshot);
    return start.ok() ? Own(registry_->Restore({}, {.checkpoint = *std::move(start)}, abandoned_))
                      : nullptr;
  }

 private:
  std::shared_ptr<Session> Own(const absl::StatusOr<v1::Session>& opened) {
    if (!opened.ok()) return nullptr;
    const std::shared_ptr<Session> session = *registry_->Find(opened->id());
    return {session.get(),
            [this, session](Session*) { registry_->Delete(*session).IgnoreError(); }};
  }

  std::string folder_;
  const std::atomic<bool> abandoned_ = false;
  Counters counters_;
  std::unique_ptr<Registry> registry_;
};

bool IsQuick(const Session& session) {
  const v1::Session summary = session.Summary();
  return summary.members() <= kMostMembers &&
         std::max(summary.config().outputs(), summary.config().inputs()) <= kMostChannels;
}

// Returns the responses' bytes. `limits` are checked if they are given.
std::string Drive(Session& session, v1::StepRequest request, uint32_t steps,
                  const v1::Limits& limits = {}) {
  std::string all;
  v1::StepResponse response;
  Random noise(1);
  for (uint32_t k = 0; k < steps; ++k) {
    request.set_step(session.next_step());
    const absl::Status status = session.Step(request, [&](std::string_view bytes) {
      all += bytes;
      response.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
    });
    if (!status.ok()) break;
    for (int i = 0; i < response.u_size(); ++i) {
      const double u = response.u(i);
      Require(std::isfinite(u), "an action is finite");
      Require(limits.u_min().empty() || u >= limits.u_min(i % limits.u_min_size()), "u >= u_min");
      Require(limits.u_max().empty() || u <= limits.u_max(i % limits.u_max_size()), "u <= u_max");
    }
    for (int i = 0; i < request.y_size(); ++i) {
      request.set_y(
          i, 0.9 * request.y(i) + 0.5 * response.u(i % response.u_size()) + 0.01 * noise.Uniform());
    }
  }
  return all;
}

std::shared_ptr<Session> Play(Host& host, const fuzz::Script& script) {
  auto session = host.Open(script.open());
  if (session == nullptr || !IsQuick(*session)) return nullptr;
  for (int i = 0; i < std::min(script.actions_size(), kMostActions); ++i) {
    const fuzz::Script::Action& action = script.actions(i);
    if (action.has_update()) session->Update(action.update()).IgnoreError();
    const auto twin = host.Restore(EncodeSnapshot((*session->Snapshot())->checkpoint));
    Require(twin != nullptr, "a session's own snapshot is accepted");
    const uint32_t steps = action.repeats() % kMostRepeats + 1;
    const v1::Limits limits = session->Describe()->config().limits();
    Require(Drive(*session, action.step(), steps, limits) == Drive(*twin, action.step(), steps),
            "a restored session gives the same bits");
    Require(session->Model(0).ok() && session->Plan(0).ok(), "a model and a plan are described");
  }
  return session;
}

std::vector<std::shared_ptr<Message>> Scripts() {
  const std::string a = "a {rows: 2 columns: 2 values: [0.9, 0, 0, 0.9]}";
  const std::string b = "b {rows: 2 columns: 2 values: [0.5, 0, 0, 0.5]}";
  const std::string gain = "gain {rows: 2 columns: 2 values: [0.4, 0, 0, 0.4]}";
  const std::string weight = "{rows: 2 columns: 2 values: [1, 0, 0, 2]}";
  const std::string brief = "identification {steps: 40}";
  const std::string ball = b + " noise_bound: 0.05 radius: 5";
  const std::string log = "{rows: 4 columns: 2 values: [0, 0, 1, 0, 0, 1, 1, 1]}";
  std::vector<std::shared_ptr<Message>> scripts;
  for (const std::string& controller : std::vector<std::string>{
           "auto {}", absl::StrCat("auto {", a, b, gain, "}"),
           absl::StrCat("auto {shadow: true log_y ", log, " log_u ", log, "}"),
           absl::StrCat("tracker {", gain, brief, "}"), absl::StrCat("tracker {", gain, a, b, "}"),
           absl::StrCat("ellipsoid {", ball, "}"),
           absl::StrCat("ellipsoid {", ball, " then {", brief, "}}"),
           absl::StrCat("lqr {", a, b, " exosystem {s ", weight, " f ", weight, "}}"),
           absl::StrCat("lqr {", gain, brief, " disturbance_decay: 0.9}"),
           absl::StrCat("hinf {", a, b, "}"), absl::StrCat("hinf {", gain, brief, "}"),
           "pid {kp: [1, 1] ki: [0.1, 0.1] kd: [0.1, 0]}"}) {
    const bool fleet = scripts.size() % 3 == 0;
    const auto values = [&](const char* name) {
      return absl::StrCat(" ", name, fleet ? ": [0.1, 1, 0.2, 0.5]" : ": [0.1, 1]");
    };
    const std::string step = absl::StrCat("step {", values("y"), values("r"));
    ParseText(
        absl::StrCat(
            "open {members: ", fleet ? 2 : 0, " config {outputs: 2 inputs: 2 controller {",
            controller, "} cost {q ", weight, " r ", weight, "}",
            " limits {u_min: [-5, -5] u_max: [5, 5] du_max: [4, 4]}}}", " actions {repeats: 55 ",
            step, "}}", " actions {repeats: 3 ", step, values("applied"), values("preview"), "}}",
            " actions {repeats: 20 update {cost {q ", weight, " r ", weight, "}} ", step, "}}"),
        *scripts.emplace_back(std::make_shared<fuzz::Script>()));
  }
  const std::string guarded =
      R"(outputs: 1 inputs: 1 disturbances: 1 period: 6 du_min: 0.1 patience: 5
      labels {outputs: "y" inputs: "u" disturbances: "d" units {key: "y" value: "m"} dt: 2}
      allowed {pieces {dwell: 3} pieces {low: 1 high: 4 dwell: 2}} limits {du_max: 1 y_max: 5})";
  for (const char* controller : {"auto {}", "pid {kp: 1 ki: 0.1}"}) {
    ParseText(
        absl::StrCat(
            "open {config {", guarded, " controller {", controller, "}}}",
            " actions {repeats: 40 step {y: 0.1 r: 3 d: [1, 2]}}",
            " actions {repeats: 20 update {y_low: 1 price: 2} step {y: 2 y_high: [3, 4] d: 1}}"),
        *scripts.emplace_back(std::make_shared<fuzz::Script>()));
  }
  return scripts;
}

}  // namespace

Target RequestsTarget() {
  return {Scripts(), [host = std::make_shared<Host>()](const Message& script) {
            return Play(*host, static_cast<const fuzz::Script&>(script)) != nullptr;
          }};
}

Target SnapshotTarget() {
  const auto host = std::make_shared<Host>();
  Target target;
  for (const auto& script : Scripts()) {
    const auto session = Play(*host, static_cast<const fuzz::Script&>(*script));
    Require(session != nullptr, script->ShortDebugString());
    target.seeds.push_back(
        std::make_shared<stored::Checkpoint>((*session->Snapshot())->checkpoint));
  }
  target.run = [host](const Message& message) {
    const std::string snapshot = EncodeSnapshot(static_cast<const stored::Checkpoint&>(message));
    Require(!DecodeSnapshot(snapshot.substr(0, snapshot.size() / 2)).ok(), "half is refused");
    const auto session = host->Restore(snapshot);
    if (session == nullptr || !IsQuick(*session)) return false;
    const v1::Session summary = session->Summary();
    v1::StepRequest request;
    request.mutable_y()->Resize(std::max(summary.members(), 1U) * summary.config().outputs(), 0.5);
    *request.mutable_r() = request.y();
    Drive(*session, request, kMostRepeats);
    return session->Model(0).ok();
  };
  return target;
}

}  // namespace loopwise
