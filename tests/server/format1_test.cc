// The reader of `auto`'s first format, on the snapshots that release 0.1.0 wrote. Their plant is
// that of tests/e2e/loops.py.
#include "core/control/auto/format1.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/control/loop.h"
#include "core/math/random.h"
#include "server/factory/classic.h"
#include "server/factory/factory.h"
#include "server/sessions/snapshot.h"
#include "server/store/step_record.h"

namespace loopwise::format1 {
namespace {

constexpr double kNoise = 0.02;  // the most, in one step
constexpr double kLoad = 2.5;

// Stands in for `auto` in a loop, and keeps what the reader finds.
struct Reader final : Controller {
  Verdict Act(const Observation& /*observation*/, MutableValues /*u*/) override { return {}; }
  absl::Status Update(const Problem& updated, const Mode& /*mode*/) override {
    problem = updated;
    return absl::OkStatus();
  }
  Description Describe() const override { return {}; }
  void Archive(StateArchive& archive) override {
    members.push_back(ReadAuto(archive, problem, pid ? &*pid : nullptr));
  }
  size_t Bytes() const override { return 0; }

  Problem problem;
  std::optional<PidLaw> pid;
  std::vector<AutoState> members;
};

struct Sample {
  explicit Sample(const std::string& name) {
    std::ifstream file(SAMPLES + name + ".snapshot", std::ios::binary);
    checkpoint = DecodeSnapshot(std::string(std::istreambuf_iterator(file), {})).value();
    if (const auto last = StepRecord::Split(checkpoint.last_record())) last->Parse(request, reply);
    v1::LoopConfig config = checkpoint.config();
    const Problem problem = BuildLoop(config).value()->problem();
    loop = std::make_unique<Loop>(problem, std::make_unique<Reader>());
    if (config.controller().auto_().has_pid()) {
      PidOptions options = ToPidOptions(config.controller().auto_().pid());
      EXPECT_TRUE(Resolve(options, problem).ok());
      reader().pid.emplace(options, problem.u0);
    }
    EXPECT_EQ(Read(checkpoint.state()), absl::OkStatus());
  }

  absl::Status Read(const std::string& state) {
    reader().members.clear();
    StateArchive archive(state, 1);
    for (uint32_t i = 0; i < std::max(checkpoint.members(), 1U); ++i) loop->Archive(archive);
    return archive.Finish();
  }
  Reader& reader() const { return static_cast<Reader&>(loop->controller()); }
  const AutoState& state() const { return reader().members.at(0); }

  stored::Checkpoint checkpoint;
  v1::StepRequest request;  // of the last step
  v1::StepResponse reply;
  std::unique_ptr<Loop> loop;
};

Vector TrueNext(const Vector& y, const Vector& u, double load) {
  const Matrix A{{0.9, 0.2}, {0, 0.8}}, B{{0.5, 0}, {0.1, 0.4}};
  const Eigen::Index n = y.size();
  return A.topLeftCorner(n, n) * y + B.topLeftCorner(n, n) * (u.array() - load).matrix();
}

void ExpectRowsOfThePlant(const AutoState& state, double load) {
  ASSERT_EQ(std::ssize(state.links), state.y.rows());
  EXPECT_GT(std::ranges::count(state.links, Link::kFollows), 0.8 * state.y.rows());
  for (int t = 1; t < state.y.rows(); ++t) {
    if (state.links[t] != Link::kFollows) continue;
    const Vector miss =
        state.y.row(t).transpose() - TrueNext(state.y.row(t - 1), state.u.row(t), load);
    ASSERT_LE(miss.cwiseAbs().maxCoeff(), kNoise + 1e-9) << "row " << t;
  }
}

// Runs the equations of format1.h beside the noiseless plant, under inputs of its own.
void ExpectModelOfThePlant(const Model& model, const Problem& problem, double load) {
  ASSERT_EQ(model.delay, 0);
  const double c = model.pole;
  Random random(1);
  Vector y = Vector::Zero(problem.outputs), u(problem.inputs), s(y.size() + u.size());
  Matrix phi = Matrix::Zero(s.size(), model.order);
  for (int t = 0; t < 600; ++t) {
    for (double& input : u) input = load + 0.1 * random.Sign();
    s << y - model.origin, (u - problem.u0).cwiseQuotient(model.probe);
    const Matrix before = phi;
    phi.col(0) = c * before.col(0) + (1 - c) * s;
    for (int k = 1; k < model.order; ++k) {
      phi.col(k) = c * before.col(k) + before.col(k - 1) - c * phi.col(k - 1);
    }
    y = TrueNext(y, u, load);
    const Vector predicted = model.origin + model.theta * phi.reshaped() + model.offset;
    ASSERT_TRUE(t < 500 || (y - predicted).cwiseAbs().maxCoeff() < kNoise) << y - predicted;
  }
  for (const double variance : model.variance) {
    EXPECT_NEAR(variance / (kNoise * kNoise / 3), 1, 0.4);
  }
}

TEST(Format1, LiftsTheRowsAndTheModelOfALoopInCharge) {
  for (const std::string name :
       {"auto", "auto-multivariable", "auto-fleet", "auto-frozen", "auto-shadow", "auto-log"}) {
    SCOPED_TRACE(name);
    const Sample sample(name);
    const double load = name == "auto" ? 0 : kLoad;
    const double* last_y = sample.request.y().data();
    for (const AutoState& state : sample.reader().members) {
      EXPECT_GE(state.y.rows(), 150);
      ExpectRowsOfThePlant(state, load);
      ASSERT_TRUE(state.model && state.started && !state.guided && !state.withdrawn);
      ExpectModelOfThePlant(*state.model, sample.loop->problem(), load);
      for (const double y : state.last_y) EXPECT_NEAR(y, *last_y++, 1e-12);
      EXPECT_EQ(state.interrupted, name == "auto-frozen");
      EXPECT_EQ(state.last_u.isApprox(state.u.bottomRows(1).transpose()), !state.interrupted);
    }
    EXPECT_EQ(last_y - sample.request.y().data(), sample.request.y_size());
  }
}

TEST(Format1, ALoopThatHasJustBegunHasRowsButNoModel) {
  const Sample sample("auto-identifying");
  EXPECT_THAT(sample.state().links,
              testing::ElementsAre(Link::kRest, Link::kFollows, Link::kFollows));
  EXPECT_EQ(sample.state().u(0, 0), kLoad);
  EXPECT_FALSE(sample.state().model);
}

TEST(Format1, BeforeAnyStepTheLastInputIsTheLogs) {
  const Sample unstarted("auto-log-unstarted"), started("auto-log");
  const AutoState& state = unstarted.state();
  ASSERT_TRUE(!state.started && state.model);
  EXPECT_EQ(state.last_y[0], state.y(state.y.rows() - 1, 0));
  EXPECT_EQ(started.state().links.at(state.links.size()), Link::kCut);
  EXPECT_NEAR(state.last_u[0], started.state().u(state.y.rows(), 0), 1e-12);
}

TEST(Format1, TheSafeLawStaysInCharge) {
  EXPECT_TRUE(Sample("auto-gain").state().guided);
  const Sample sample("auto-pid");
  ASSERT_TRUE(sample.state().guided);
  // With no error, the PID's action is its integral, which has taken up the load.
  const Values y = AsValues(sample.state().last_y);
  const Vector low = Vector::Constant(1, -5), high = -low;
  Vector u(1);
  sample.reader().pid->Act(
      {.y = y, .r = y, .low = AsValues(low), .high = AsValues(high), .continues = true},
      AsMutableValues(u));
  EXPECT_NEAR(u[0], kLoad, 0.3);
}

TEST(Format1, DamagedStateIsRefusedOrFinite) {
  Sample sample("auto-pid");
  const std::string& bytes = sample.checkpoint.state();
  for (size_t at = 0; at < bytes.size(); ++at) {
    ASSERT_FALSE(sample.Read(bytes.substr(0, at)).ok()) << at;
    if (!sample.Read(std::string(bytes).replace(at, 2, "\xff\x7f")).ok()) continue;
    const AutoState& state = sample.state();
    ASSERT_TRUE(state.y.allFinite() && state.u.allFinite() && state.last_u.allFinite()) << at;
    ASSERT_TRUE(!state.model || state.model->theta.allFinite()) << at;
  }
}

}  // namespace
}  // namespace loopwise::format1
