#include "server/cores.h"

#include <gtest/gtest.h>

#include <fstream>

namespace loopwise {
namespace {

class CpuQuotaTest : public testing::Test {
 protected:
  ~CpuQuotaTest() override { std::filesystem::remove_all(root_); }

  void Write(const std::filesystem::path& path, const char* text) {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }

  const std::filesystem::path root_ =
      testing::TempDir() + "loopwise-cores-" + std::to_string(getpid());
};

TEST_F(CpuQuotaTest, TakesTheTightestOfAGroupAndThoseAboveItUnderV2) {
  Write("proc/self/cgroup", "0::/plant.slice/loopwise.service\n");
  Write("sys/fs/cgroup/plant.slice/loopwise.service/cpu.max", "max 100000\n");
  EXPECT_EQ(CpuQuota(root_), std::nullopt);
  Write("sys/fs/cgroup/plant.slice/cpu.max", "250000 100000\n");
  Write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(CpuQuota(root_), 2.5);
}

TEST_F(CpuQuotaTest, ReadsAContainersQuotaUnderV1) {
  Write("proc/self/cgroup", "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CpuQuota(root_), std::nullopt);
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(CpuQuota(root_), 3);
}

}  // namespace
}  // namespace loopwise
