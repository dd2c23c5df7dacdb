#include "server/rpc/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "core/math/infinity.h"
#include "core/status.h"
#include "server/jobs/job_service.h"
#include "server/sessions/registry.h"

namespace loopwise {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

ClientMetric Sample(int64_t value) {
  ClientMetric metric;
  metric.counter.value = metric.gauge.value = static_cast<double>(value);
  return metric;
}

MetricFamily Counter(const char* name, const char* help, int64_t value) {
  return {name, help, MetricType::Counter, {Sample(value)}};
}

MetricFamily Gauge(const char* name, const char* help, int64_t value) {
  return {name, help, MetricType::Gauge, {Sample(value)}};
}

ClientMetric StepTimes(const Counters& counters) {
  ClientMetric metric;
  ClientMetric::Histogram& times = metric.histogram;
  for (int i = 0; i < Counters::kTimeBuckets; ++i) {
    times.sample_count += counters.step_times[i];
    times.bucket.push_back({times.sample_count, std::ldexp(1e-6, i)});
  }
  times.bucket.back().upper_bound = kInfinity;
  times.sample_sum = 1e-9 * static_cast<double>(counters.step_nanoseconds);
  return metric;
}

std::vector<ClientMetric> FlaggedSteps(const Counters& counters) {
  std::vector<ClientMetric> metrics;
  for (int flag = 1; flag <= v1::Flag_MAX; ++flag) {
    metrics.push_back(Sample(counters.flagged_steps[flag]));
    metrics.back().label = {
        {"flag", absl::AsciiStrToLower(absl::StripPrefix(v1::Flag_Name(flag), "FLAG_"))}};
  }
  return metrics;
}

class Collector : public prometheus::Collectable {
 public:
  Collector(const Counters& counters, Registry& registry, const JobService& jobs)
      : counters_(counters), registry_(registry), jobs_(jobs) {}

  std::vector<MetricFamily> Collect() const override {
    const ClientMetric times = StepTimes(counters_);
    const auto sessions = registry_.All();
    const MemoryBudget::Use use = registry_.memory().use();
    const Store& store = registry_.store();
    const JobService::Counts jobs = jobs_.counts();
    return {
        Counter("loopwise_steps_total", "Steps taken.", times.histogram.sample_count),
        {"loopwise_step_seconds", "Time to act and journal.", MetricType::Histogram, {times}},
        {"loopwise_flagged_steps_total", "Steps with each flag.", MetricType::Counter,
         FlaggedSteps(counters_)},
        Counter("loopwise_rejected_steps_total", "Steps refused.", counters_.rejected_steps),
        Counter("loopwise_repeated_steps_total", "Steps answered again.", counters_.repeated_steps),
        Gauge("loopwise_sessions", "Sessions, in memory or not.", std::ssize(sessions)),
        Gauge("loopwise_sessions_in_memory", "Sessions in memory.", use.sessions),
        Gauge("loopwise_sessions_unsaved", "Sessions with steps that are not on disk.",
              std::ranges::count_if(sessions, &Session::unsaved)),
        Gauge("loopwise_session_memory_bytes", "Memory reserved for sessions.", use.bytes),
        Gauge("loopwise_store_healthy", "0 while the disk takes no writes.", store.healthy()),
        Gauge("loopwise_store_bytes", "Disk that sessions take.", store.DiskBytes()),
        Gauge("loopwise_streams", "Open calls.", counters_.calls),
        Counter("loopwise_refused_calls_total", "Calls past the limit.", counters_.refused_calls),
        Counter("loopwise_unauthenticated_calls_total", "Calls without the token.",
                counters_.unauthenticated_calls),
        Gauge("loopwise_jobs_queued", "Jobs that wait.", jobs.queued),
        Gauge("loopwise_jobs_running", "Jobs that run.", jobs.running),
        Counter("loopwise_job_runs_total", "Runs finished.", jobs.runs_finished),
    };
  }

 private:
  const Counters& counters_;
  Registry& registry_;
  const JobService& jobs_;
};

class Page : public MetricsPage {
 public:
  Page(const Address& address, std::shared_ptr<Collector> collector)
      : address_(address), collector_(std::move(collector)), exposer_(address.ToString()) {
    exposer_.RegisterCollectable(collector_);
    address_.port = exposer_.GetListeningPorts().front();
  }

  Address address() const override { return address_; }

 private:
  Address address_;
  std::shared_ptr<Collector> collector_;
  prometheus::Exposer exposer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsPage>> MetricsPage::Start(const Address& address,
                                                                const Counters& counters,
                                                                Registry& registry,
                                                                const JobService& jobs) {
  try {
    return std::make_unique<Page>(address, std::make_shared<Collector>(counters, registry, jobs));
  } catch (const std::exception&) {
    return Invalid("--metrics: cannot listen on ", address.ToString());
  }
}

}  // namespace loopwise
