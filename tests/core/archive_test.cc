// Sections, their versions, and the bounds on what is read.
#include "core/archive.h"

#include <gmock/gmock.h>

#include <cmath>
#include <string>
#include <utility>

#include "core/control/auto/auto.h"
#include "tests/core/classic_rig.h"

namespace loopwise::rig {
namespace {

using ::testing::HasSubstr;

// An object as some build has it. Version 2 of its durable section added `scale`.
struct Filter {
  void Archive(StateArchive& archive) {
    archive.Durable("filter", durable_version, [&] {
      archive.Rows("rows", rows, 2, max_rows);
      if (archive.version() >= 2) archive.Real("scale", scale);
    });
    rebuilt = !archive.Exact(exact_name, exact_version, [&] { archive.Real("sum", sum); });
  }

  int durable_version = 1;
  int exact_version = 1;
  std::string exact_name = "filter";
  int max_rows = 3;
  Matrix rows = Matrix(0, 2);
  double scale = 1, sum = 0;
  bool rebuilt = false;
};

// Two in a row, as in a fleet.
std::string Saved(Filter filter) {
  std::string bytes;
  StateArchive archive(&bytes);
  filter.Archive(archive);
  return bytes + bytes;
}

std::string Read(const std::string& bytes, Filter& filter) {
  StateArchive archive(bytes, kStateVersion);
  for (int member = 0; member < 2; ++member) filter.Archive(archive);
  return Message(archive.Finish());
}

Matrix ThreeRows() { return Rows({{1, 2}, {3, 4}, {5, 6}}); }

TEST(Archive, ReadsBothTiersOfItsOwnVersion) {
  Filter filter;
  ASSERT_EQ(Read(Saved({.rows = ThreeRows(), .sum = 21}), filter), "ok");
  EXPECT_EQ(Distance(filter.rows, ThreeRows()), 0);
  EXPECT_EQ(filter.sum, 21);
  EXPECT_FALSE(filter.rebuilt);
  ASSERT_EQ(Read(Saved({}), filter), "ok");
  EXPECT_EQ(filter.rows.rows(), 0);
}

TEST(Archive, DropsAnExactSectionThatItDoesNotKnow) {
  for (Filter filter : {Filter{.exact_version = 1}, Filter{.exact_version = 3},
                        Filter{.exact_version = 2, .exact_name = "other"}}) {
    ASSERT_EQ(Read(Saved({.exact_version = 2, .rows = ThreeRows(), .sum = 21}), filter), "ok");
    EXPECT_EQ(Distance(filter.rows, ThreeRows()), 0);
    EXPECT_EQ(filter.sum, 0);
    EXPECT_TRUE(filter.rebuilt);
  }
}

TEST(Archive, ReadsAnOlderDurableSectionAndRefusesANewerOne) {
  Filter newer{.durable_version = 2}, older;
  ASSERT_EQ(Read(Saved({.rows = ThreeRows()}), newer), "ok");
  EXPECT_EQ(Distance(newer.rows, ThreeRows()), 0);
  EXPECT_THAT(Read(Saved(newer), older), HasSubstr("state.filter: it is of version 2"));
  EXPECT_FALSE(older.rebuilt);
}

TEST(Archive, RefusesRowsPastTheirBoundOrOfAnotherWidth) {
  Filter filter{.max_rows = 2};
  for (const Matrix& rows : {ThreeRows(), Rows({{1, 2, 3}})}) {
    EXPECT_THAT(Read(Saved({.rows = rows}), filter), HasSubstr("not up to 2 whole rows of 2"));
    EXPECT_EQ(filter.rows.rows(), 0);
  }
}

TEST(Archive, DamageIsRefusedOrAtMostCostsTheExactTier) {
  const std::string bytes = Saved({.rows = ThreeRows(), .sum = 21});
  int cuts_accepted = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    Filter cut, bent;
    if (Read(bytes.substr(0, at), cut) == "ok") {
      ++cuts_accepted;
      EXPECT_TRUE(cut.rebuilt);
    }
    if (Read(std::string(bytes).replace(at, 1, "\xff"), bent) != "ok") continue;
    EXPECT_EQ(bent.rows.rows(), 3) << at;
  }
  EXPECT_EQ(cuts_accepted, 1);  // just before the last exact section
}

// The other controllers' own tests hold them to ExpectGoesOnFromDurableTier.
TEST(Archive, AutoGoesOnWithoutItsExactTier) {
  const Problem problem = Single(Within(5));
  auto loop = Close(problem, MakeAuto(problem, {}));
  Random random(1);
  double y = 0, u = 0;
  for (int k = 0; k < 600; ++k) {
    if (k == 300) {
      const std::string saved = WithUnknownExactSections(Save(*loop));
      loop = Close(problem, MakeAuto(problem, {}));
      ASSERT_EQ(Message(Restore(*loop, saved)), "ok");
    }
    const double before = std::exchange(u, Step(*loop, List({y}), List({1})).u[0]);
    ASSERT_TRUE(k != 300 || std::abs(u - before) < 1.1 * problem.probe[0]) << u - before;
    y = 0.9 * y + 0.1 * (u - 2) + 0.001 * Normal(random);
    ASSERT_TRUE(k < 300 || std::abs(y - 1) < 0.25) << "step " << k << ": " << y;
  }
}

}  // namespace
}  // namespace loopwise::rig
