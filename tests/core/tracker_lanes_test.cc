// The tracker's fast paths against its plain one, bit for bit.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <vector>

#include "core/control/lanes.h"
#include "tests/core/allocations.h"
#include "tests/core/instruction_levels.h"
#include "tests/core/tracker_rig.h"

namespace loopwise::tracker_rig {
namespace {

// Changes a member's reading or reference at a step.
using Mishap = std::function<void(int step, int member, Vector& y, Vector& r)>;

// Steps `count` loops in a bank, and their twins one by one. Halfway, all get a new cost, and one
// is frozen for a while. Later the first gets a cost of its own. It adds all flags to `flags`.
void ExpectSameBits(Setting setting, int count, const Mishap& mishap = {},
                    uint32_t* flags = nullptr) {
  const int n = setting.problem.outputs;
  const int m = setting.problem.inputs;
  if (setting.options.A.size() == 0) setting.options.identification = {.steps = 60, .lags = 5};
  std::vector<Rig> twins;
  std::vector<std::unique_ptr<Loop>> loops;
  for (int member = 0; member < count; ++member) {
    setting.problem.seed = member;
    twins.emplace_back(setting);
    loops.push_back(MakeLoop(setting));
  }
  const std::unique_ptr<LoopBank> bank = LoopBank::Join(loops);
  if (InstructionLevel() == "baseline") return;
  ASSERT_NE(bank, nullptr);
  const auto update = [&](int member, const Change& change) {
    bank->Sync();
    ASSERT_TRUE(loops[member]->Update(change).ok());
    ASSERT_TRUE(twins[member].loop->Update(change).ok());
  };

  Random random(5);
  Vector all_y(n * count), all_r(n * count), all_u(m * count);
  std::vector<Verdict> verdicts(count);
  for (int k = 0; k < 500; ++k) {
    for (int member = 0; k == 250 && member < count; ++member) {
      update(member, {.cost = Cost{.R = 0.3 * Matrix::Identity(m, m)}});
    }
    if (k == 420) update(0, {.cost = Cost{.R = 2 * Matrix::Identity(m, m)}});
    if (k % 97 == 0) {
      bank->Refresh();
      ASSERT_TRUE(Save(*loops.back()) == Save(*twins.back().loop)) << "step " << k;
    }
    if (k == 300 || k == 340) update(1, {.frozen = k == 300});
    for (int member = 0; member < count; ++member) {
      Rig& twin = twins[member];
      Vector y = twin.x, r = Vector::Constant(n, std::sin(0.3 * k + member));
      if (mishap) mishap(k, member, y, r);
      all_y.segment(member * n, n) = y;
      all_r.segment(member * n, n) = r;
      twin.Ask(y, r);
      twin.Move(Normal(random, n, 1, 0.1));
    }
    const size_t allocations = CountAllocations([&] {
      bank->Act(AsValues(all_y), AsValues(all_r), AsMutableValues(all_u), verdicts);
      bank->Learn();
    });
    ASSERT_EQ(allocations, 0);
    for (int member = 0; member < count; ++member) {
      const Rig& twin = twins[member];
      ASSERT_TRUE(twin.u == all_u.segment(member * m, m)) << "step " << k << " of " << member;
      ASSERT_EQ(twin.verdict.phase, verdicts[member].phase) << "step " << k << " of " << member;
      ASSERT_EQ(twin.verdict.flags, verdicts[member].flags) << "step " << k << " of " << member;
      if (flags != nullptr) *flags |= verdicts[member].flags;
    }
  }
  bank->Sync();
  for (int member = 0; member < count; ++member) {
    EXPECT_TRUE(Save(*loops[member]) == Save(*twins[member].loop)) << "member " << member;
  }
}

TEST(Lanes, MatchSingleLoopsAtEverySmallSize) {
  AtEveryLevel([] {
    for (const int n : {1, 2, 3, 4, 5, 8}) {
      for (const int m : {1, 2, 3, 4, 7}) {
        SCOPED_TRACE(testing::Message() << n << " × " << m);
        Setting setting = RandomSetting(n, m, 4 * n + m);
        setting.options.policy.rollout = 5;
        if (n + m > 6) setting.Known();
        ExpectSameBits(setting, 8);
      }
    }
  });
}

TEST(Lanes, MatchWithEveryOption) {
  AtEveryLevel([] {
    ExpectSameBits(ScalarSetting(0.74, 0.5, 0), 12);  // the members' rollouts differ
    ExpectSameBits(ScalarSetting(0.86, 0.5, 0), 8);   // some replay fully
    Setting setting = PaperSetting().Known();
    setting.options.policy = {.step_size = 1e-3, .radius = 0.1, .as_published = true};
    ExpectSameBits(setting, 9);
    setting.options.policy = {.memory = 3, .rollout = 7};
    setting.problem.cost.S = setting.problem.cost.R;
    ExpectSameBits(setting, 3);
    setting.problem.cost.shape = CostShape::kL1;
    ExpectSameBits(setting, 4);
  });
}

TEST(Lanes, MatchUnderLimitsAndBadValues) {
  const Mishap mishap = [](int step, int member, Vector& y, Vector& r) {
    if (step == 100 + member) y[0] = NAN;
    if (step == 130 && member == 2) y[1] = 1e9;
    if (step == 150 && member == 3) r[0] = INFINITY;
    if (step >= 160 && step < 230 && member == 4) y.setConstant(0.25);
    if (step >= 380 && member == 5) y.setConstant(1e308);
    if (step >= 400 && member == 6) r *= 30;
  };
  AtEveryLevel([&] {
    Setting setting = RandomSetting(2, 2, 1).Limit(-0.5, 0.5);
    ExpectSameBits(setting, 8, mishap);
    setting.problem.limits.du_max = Vector::Constant(2, 0.2);
    setting.problem.limits.y_max = Vector::Constant(2, 1e6);
    ExpectSameBits(setting.Known(), 8, mishap);
  });
}

TEST(Lanes, MatchWhileSomePlantsAreLostAtALimit) {
  AtEveryLevel([] {
    // Full input holds it at 2, so every other member follows its reference past that.
    const Mishap mishap = [](int step, int member, Vector& /*y*/, Vector& r) {
      r[0] = step > 80 + 10 * member && member % 2 == 0 ? 3 : 0.5 * r[0];
    };
    uint32_t flags = 0;
    ExpectSameBits(ScalarSetting(1.1, 0.2, 4).Limit(-1, 1).Known(), 8, mishap, &flags);
    EXPECT_TRUE(InstructionLevel() == "baseline" || (flags & kCannotControl) != 0);
  });
}

TEST(Lanes, MatchWhereGroupsShareAModel) {
  AtEveryLevel([] { ExpectSameBits(PaperSetting().Known(), 35); });
}

TEST(Lanes, LeaveOtherLoopsAlone) {
  const auto joins = [](const Setting& setting, int count) {
    std::vector<std::unique_ptr<Loop>> loops(count);
    for (auto& loop : loops) loop = MakeLoop(setting);
    return LoopBank::Join(loops) != nullptr;
  };
  EXPECT_FALSE(joins(PaperSetting(), 2));
  EXPECT_FALSE(joins(RandomSetting(9, 1, 1), 8));
}

TEST(Lanes, StopSteppingALoopThatIsDropped) {
  std::vector<std::unique_ptr<Loop>> owned(4);
  std::vector<Loop*> loops = {nullptr};
  for (auto& loop : owned) loops.push_back((loop = MakeLoop(PaperSetting().Known())).get());
  const std::unique_ptr<LoopLanes> lanes = LoopLanes::Join(loops);
  if (lanes == nullptr) GTEST_SKIP() << "this processor has no lanes";
  Rig twin(PaperSetting().Known());
  Random random(1);
  Matrix u(LoopLanes::kCount, 2);
  for (int k = 0; k < 60; ++k) {
    const Matrix y = Normal(random, LoopLanes::kCount, 2), r = Normal(random, LoopLanes::kCount, 2);
    if (k == 40) lanes->Drop(2);
    lanes->Act(y.data(), r.data(), u.data());
    lanes->Learn();
    if (k < 40) twin.Ask(y.row(2), r.row(2));
  }
  EXPECT_TRUE(Save(*loops[2]) == Save(*twin.loop));
}

TEST(Kernels, ThoseCompiledForOneSizeMatchTheGeneralOne) {
  AtEveryLevel([] {
    for (int size = 0; size < 16; ++size) {
      const TrackerLayout l{size / 4 + 1, size % 4 + 1, kDefaultMemory, kDefaultMemory};
      Random random(size);
      const Vector start = Normal(random, l.size, 1, 0.1).cwiseAbs();
      const Matrix given = Normal(random, 4, 3);
      const auto run = [&](bool specialised) {
        Vector data = start, u(l.m);
        std::vector<double*> ring(TrackerFrame::TableSize(l));
        TrackerFrame frame{.data = data.data(), .adaptive = true, .truncated = true, .layout = l};
        frame.Link(ring.data(), 1);
        const TrackerKernel kernel = KernelForOne(l, specialised);
        for (int k = 0; k < 12; ++k) {
          frame.Advance(true);
          kernel.act(frame, &given(0, 0), &given(0, 1), &given(0, 2), u.data());
          kernel.learn(frame);
        }
        return Vector(data.head(l.state_size));
      };
      EXPECT_TRUE(run(true) == run(false)) << l.n << " × " << l.m;
    }
  });
}

}  // namespace
}  // namespace loopwise::tracker_rig
