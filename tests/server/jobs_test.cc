#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <string>

#include "core/math/random.h"
#include "server/jobs/contender.h"
#include "server/jobs/job_table.h"
#include "server/jobs/limits.h"
#include "server/jobs/pending_runs.h"
#include "server/log.h"
#include "server/store/database.h"

namespace loopwise::jobs {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kSmall = R"(
  plants { catalogue: "paper" }
  controllers { controller { pid { kp: 0.5 } } }
)";

v1::Spec Parse(const std::string& text) {
  v1::Spec spec;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &spec)) << text;
  if (spec.steps().empty()) spec.add_steps(50);
  return spec;
}

Plan PlanOf(const std::string& more) {
  absl::StatusOr<Plan> plan = MakePlan(Parse(kSmall + more));
  EXPECT_TRUE(plan.ok()) << plan.status();
  return plan.value_or(Plan());
}

// The rows of the runs that `finished` leaves to do, by run.
std::map<uint64_t, std::string> RunAll(const Plan& plan, uint64_t start,
                                       const std::vector<bool>& finished, int workers) {
  PendingRuns runs("", plan, start, finished, std::make_shared<sim::StopFlag>());
  std::map<uint64_t, std::string> rows;
  for (PendingRuns::Share share; (share = runs.Next(workers)).batch != nullptr;) {
    for (const size_t position : share.positions) {
      const absl::StatusOr<std::vector<RunRecord>> records = share.batch->Run(position);
      for (const RunRecord& record : *records) {
        if (!runs.Wants(record.run)) continue;
        EXPECT_TRUE(rows.emplace(record.run, record.row + record.curve).second);
      }
    }
  }
  return rows;
}

TEST(Plan, RefusesAMistakeWithItsFieldAndCause) {
  const std::string two_by_one = "{ rows: 2 columns: 1 values: [1, 0] }";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"steps: 0", "steps: it is 0"},
      {"steps: [5, 5]", "steps: 5 is there twice"},
      {"warmup: 50", "warmup: it is 50, but must be less than steps"},
      {"warmup: 5 warmup_by_horizon: true", "warmup: it cannot be given with"},
      {"seeds: 0", "seeds: it is 0"},
      {"seeds: 100000000 steps: [5, 6]", "seeds: the spec has 200000000 runs"},
      {"seeds: 2 seed_list: 3", "seed_list: it cannot be given with seeds"},
      {"divergence_bound: nan", "divergence_bound: it is nan"},
      {"curves { points: 5000 }", "curves.points: it is 5000"},
      {"name: 'a\\nb'", "name: it holds a control character"},
      {"plants { catalogue: 'paper' }", "plants[1].name: \"paper\" is taken"},
      {"plants { catalogue: 'concorde' }", "plants[1].catalogue: \"concorde\" is not one of paper"},
      {"plants {}", "plants[1].catalogue: a plant needs"},
      {"plants { linear { a " + two_by_one + " b " + two_by_one + "} }", "plants[1].linear.A: "},
      {"plants { linear { a { rows: 1 columns: 1 values: inf } } }",
       "plants[1].linear.A: the value at (0, 0) is inf"},
      {"plants { linear { a { rows: 1 columns: 1 values: 9 } b { rows: 1 columns: 1 values: 1 } "
       "sample_time: 1e3 } }",
       "plants[1].linear.sample_time: it is so long"},
      {"plants { random { states: 4000000000 } }", "plants[1].random.states: it is 4000000000"},
      {"plants { catalogue: 'laplacian' x0: [1, 2] }", "plants[1].x0: it has 2 values"},
      {"plants { catalogue: 'laplacian' delay: 50 }",
       "plants[1].delay: it must be less than steps"},
      {"plants { catalogue: 'laplacian' limits { u_min: 1 u_max: 0 } }",
       "plants[1].limits.u_min: "},
      {"plants { random { states: 100 } } steps: 10000000", "steps: a run of 10000000 steps would"},
      {"cost { q { rows: 1 columns: 1 values: -1 } }", "cost.Q: it must be positive semidefinite"},
      {"cost { shape: COST_SHAPE_HUBER }", "cost.width: "},
      {"cost_changes { step: 9 } cost_changes { step: 9 }", "cost_changes[1].step: it is 9"},
      {"cost_changes { step: 50 }", "cost_changes[0].step: no run is that long"},
      {"disturbances { gaussian { std: -1 } }", "disturbances[0].gaussian.std: it is -1"},
      {"disturbances { uniform { low: 2 } }", "disturbances[0].uniform.low: it is 2, above high"},
      {"disturbances { recorded { values " + two_by_one + " } }",
       "disturbances[0].recorded.values: it has 2 rows, but a run has 50 steps"},
      {"references { square { period: 0 } }", "references[0].square.period: it is 0"},
      {"references { steps { at: [3, 3] levels " + two_by_one + " } }",
       "references[0].steps.at: its steps must rise"},
      {"references { exosystem { s { rows: 1 columns: 1 values: 2 } f " + two_by_one + " z0: 1 } }",
       "references[0].exosystem.S: it has an eigenvalue of size 2"},
      {"controllers { plants: 'moon' }", "controllers[1].plants: the spec has none named \"moon\""},
      {"controllers { preview: 5000 }", "controllers[1].preview: it is 5000"},
      {"controllers { controller { auto { shadow: true } } }", "controllers[1].auto.shadow: "},
      {"controllers { controller { tracker { memory: 0 } } }", "controllers[1].tracker.memory: "},
      {"controllers { probe: -1 }", "controllers[1].probe: "},
      {"plants { catalogue: 'laplacian' c { rows: 3 columns: 3 values: [2,0,0,0,1,0,0,0,1] } }"
       "controllers { controller { tracker {} } }",
       "controllers[1].tracker.gain: this controller needs the whole state"},
      {"comparators { policy: true policy_memory: 200 }", "comparators.policy_memory: it is 200"},
  };
  for (const auto& [text, message] : cases) {
    const absl::Status status = MakePlan(Parse(kSmall + text)).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << text;
    EXPECT_THAT(std::string(status.message()), HasSubstr(message));
  }
  EXPECT_THAT(MakePlan({}).status().ToString(), HasSubstr("plants: there are 0"));
}

TEST(Plan, NumbersRunsWithTheControllerFastestAndSkipsWhatIsFilteredOut) {
  const Plan plan = PlanOf(R"(
    disturbances { constant {} } disturbances { gaussian {} }
    controllers { controller { tracker {} } disturbances: "gaussian" }
    steps: [1000, 8000] warmup_by_horizon: true seeds: 3
  )");
  EXPECT_EQ(plan.layout.runs(), 2 * 3 + 2 * 3 * 2);
  EXPECT_THAT(plan.layout.controllers(), ElementsAre("pid", "tracker"));
  EXPECT_THAT(plan.layout.references(), ElementsAre("zero"));
  EXPECT_EQ(plan.CellOf(5).warmup, 400);
  EXPECT_EQ(plan.CellOf(6).disturbance, 1);
  EXPECT_EQ(plan.CellOf(6).warmup, 100);
  EXPECT_EQ(plan.CellOf(6).Run(2, 1), 11);
}

TEST(Contender, ProbesEachInputWithinItsOwnRange) {
  const Plan plan = PlanOf(R"(
    plants { random { states: 2 } limits { u_min: [-1, -inf] u_max: [1, inf] } }
  )");
  const Cell& cell = plan.cells.back();
  const auto config = Configure(plan.spec, cell, 0, *ReadPlantAndCosts(plan.spec, cell.plant, 0));
  EXPECT_THAT(config->probe(), ElementsAre(0.1, 1.0));
}

TEST(PendingRuns, GivesTheSameBytesForAnyShareResumptionAndNumberOfWorkers) {
  const Plan plan = PlanOf(R"(
    plants { random { states: 3 } sensor_noise: 0.01 limits { u_min: -9 u_max: 9 } }
    plants { name: "large" random { states: 9 seed: 1 } }
    disturbances { uniform {} } disturbances { sign_flipping {} }
    controllers { controller { tracker { identification { steps: 100 } } } }
    controllers { name: "wild" controller { pid { kp: 9 } } }
    cost { r { rows: 1 columns: 1 values: 0.1 } }
    cost_changes { step: 250 cost { r { rows: 1 columns: 1 values: 0.3 } } }
    comparators { linear: true policy: true lqr: true }
    steps: 400 seeds: 11
  )");
  const uint64_t runs = plan.layout.runs();
  const auto whole = RunAll(plan, 0, std::vector<bool>(runs), 1);
  ASSERT_EQ(whole.size(), runs);
  Random random(0);
  for (const int workers : {1, 2, 17, 1000}) {
    const uint64_t start = random.Next() % 30;
    std::vector<bool> finished(runs - start - random.Next() % 30);
    std::map<uint64_t, std::string> expected;
    for (size_t i = 0; i < finished.size(); ++i) {
      finished[i] = random.Uniform() < 0.4;
      if (!finished[i]) expected[start + i] = whole.at(start + i);
    }
    EXPECT_TRUE(RunAll(plan, start, finished, workers) == expected) << workers;
  }
}

class JobTableTest : public testing::Test {
 protected:
  JobTableTest() {
    SetLogLevel(LogLevel::kError);
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
    options_.directory = folder_ + "/jobs";
    Reopen();
  }
  ~JobTableTest() override {
    table_.reset();
    std::filesystem::remove_all(folder_);
  }

  void Reopen(const std::string& version = "1") {
    v1::Build build;
    build.set_version(version);
    table_.emplace(options_, build);
  }

  absl::StatusOr<v1::Job> Submit(const std::string& more, const std::string& request_id = "") {
    v1::SubmitJobRequest request;
    *request.mutable_spec() = Parse(kSmall + more);
    request.set_request_id(request_id);
    return table_->Submit(request, PlanOf(more));
  }

  std::string folder_ = testing::TempDir() + "jobs-XXXXXX";
  JobService::Options options_;
  std::optional<JobTable> table_;
};

TEST_F(JobTableTest, TouchesNoDiskBeforeTheFirstJob) {
  EXPECT_TRUE(table_->List()->empty());
  EXPECT_EQ(table_->Find("x").status().code(), absl::StatusCode::kNotFound);
  EXPECT_FALSE(std::filesystem::exists(options_.directory));
}

TEST_F(JobTableTest, RemembersRequestsOrderAndFinishedRunsAcrossARestart) {
  const std::string first = Submit("seeds: 3", "a")->id();
  const std::string second = Submit("", "b")->id();
  ASSERT_EQ(table_->StartNext()->job.id(), first);
  table_->Record(first, std::vector<RunRecord>{{1, v1::RUN_STATUS_DIVERGED}});
  Reopen("2");
  EXPECT_EQ(Submit("", "b")->id(), second);
  const v1::Job job = table_->StartNext()->job;
  EXPECT_EQ(job.runs_diverged(), 1);
  EXPECT_EQ(job.build().version(), "1 and 2");
  EXPECT_THAT(*table_->store().ReadFinished(job), ElementsAre(false, true, false));
  EXPECT_EQ(table_->counts().queued, 1);
}

TEST_F(JobTableTest, CancellingStopsAJobAndDropsItsLateResults) {
  const std::string id = Submit("")->id();
  const JobTable::Started started = *table_->StartNext();
  EXPECT_EQ(table_->Cancel(id)->state(), v1::JOB_STATE_CANCELLED);
  EXPECT_TRUE(*started.stop);
  table_->Record(id, std::vector<RunRecord>(1));
  EXPECT_EQ(table_->Find(id)->runs_finished(), 0);
  EXPECT_EQ(table_->counts().running, 0);
}

TEST_F(JobTableTest, RefusesWhatWouldPassItsLimitsUntilThereIsRoom) {
  options_.max_disk_bytes = 8 << 20;
  Reopen();
  const std::string large = Submit("seeds: 30000")->id();
  EXPECT_EQ(Submit("seeds: 30000").status().code(), absl::StatusCode::kResourceExhausted);
  ASSERT_TRUE(table_->Delete(large).ok());
  for (int i = 0; i < kMaxUnfinishedJobs; ++i) ASSERT_TRUE(Submit("").ok());
  EXPECT_THAT(Submit("").status().ToString(), HasSubstr("1000 unfinished jobs"));
}

TEST_F(JobTableTest, ExpiresOnlyJobsThatHaveEnded) {
  const std::string ended = Submit("")->id();
  const std::string queued = Submit("")->id();
  ASSERT_TRUE(table_->Cancel(ended).ok());
  table_->Expire();
  EXPECT_TRUE(table_->Find(ended).ok());
  options_.retention_days = 0;
  Reopen();
  ASSERT_TRUE(table_->Load().ok());
  table_->Expire();
  EXPECT_FALSE(table_->Find(ended).ok());
  EXPECT_FALSE(table_->store().ReadSpec(ended).ok());
  EXPECT_TRUE(table_->Find(queued).ok());
}

TEST_F(JobTableTest, ReadsFormatOneAndRefusesANewerOne) {
  using std::string_literals::operator""s;
  const auto write = [this](const char* format) {
    rocksdb::WriteBatch batch;
    batch.Put("v", format);
    batch.Put("jab", "\x0a\x0a\x0a\x02"s + "ab\x18\x03\x30\x01\x38\x01");  // done, with one run
    batch.Put("dabr\0\0\0\0\0\0\0\0"s, "\x0a\x01\x00\x52\x08\0\0\0\0\0\0\xf8\x3f"s);
    ASSERT_TRUE((*Database::Open(options_.directory, {}))->Write(batch).ok());
  };
  write("2");
  EXPECT_THAT(table_->List().status().ToString(), HasSubstr("have format 2"));
  write("1");
  EXPECT_EQ(table_->Find("ab")->state(), v1::JOB_STATE_DONE);
  v1::ResultsResponse chunk;
  uint64_t next = 0;
  ASSERT_TRUE(table_->store().ReadResults("ab", next, 1, true, chunk).ok());
  EXPECT_THAT(chunk.values(), ElementsAre(1.5));
}

}  // namespace
}  // namespace loopwise::jobs
