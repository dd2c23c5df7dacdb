// The short, seeded form of the fuzzers.
#include <gtest/gtest.h>

#include "tests/fuzz/target.h"

namespace loopwise {
namespace {

void Exercise(const Target& target, int rounds) {
  int accepted = 0;
  for (const auto& seed : target.seeds) EXPECT_TRUE(target.run(*seed)) << seed->ShortDebugString();
  for (int round = 0; round < rounds; ++round) {
    Random random(round);
    const Message& seed = *target.seeds[round % target.seeds.size()];
    const std::unique_ptr<Message> message(seed.New());
    message->CopyFrom(seed);
    for (int i = 0; i <= round % 3; ++i) Mutate(*message, random);
    accepted += target.run(*message) ? 1 : 0;
  }
  // Both the refusals and the code behind them are reached.
  EXPECT_GT(accepted, rounds / 20);
  EXPECT_LT(accepted, rounds);
}

TEST(Mutation, SessionRequests) { Exercise(RequestsTarget(), 800); }
TEST(Mutation, Snapshots) { Exercise(SnapshotTarget(), 1500); }
TEST(Mutation, JobSpecs) { Exercise(SpecTarget(), 600); }

}  // namespace
}  // namespace loopwise
