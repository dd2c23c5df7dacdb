#include "server/jobs/workers.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "server/jobs/limits.h"

namespace loopwise::jobs {
namespace {

// Workers ask for their results to be collected at the first size, and wait at the second.
constexpr size_t kNotifyBytes = size_t{1} << 20;
constexpr size_t kMaxFinishedBytes = size_t{8} << 20;

}  // namespace

Workers::Workers(int count, std::function<void()> notify)
    : count_(count), notify_(std::move(notify)) {}

Workers::~Workers() {
  for (BackgroundThread& thread : threads_) thread.Hurry();
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  threads_.clear();
}

void Workers::Add(std::shared_ptr<PendingRuns> runs) {
  {
    const std::lock_guard lock(mutex_);
    // It starts level with the job that has had least, and ahead of it in turn.
    const auto least = std::ranges::min_element(jobs_, {}, &Job::served);
    jobs_.push_front({std::move(runs), least == jobs_.end() ? Clock::duration() : least->served});
  }
  changed_.notify_all();
  while (std::ssize(threads_) < count_) threads_.emplace_back("loopwise-job", [this] { Work(); });
}

bool Workers::HasRoom() {
  const std::lock_guard lock(mutex_);
  return jobs_.size() < kMaxRunningJobs;
}

std::vector<Workers::Finished> Workers::Collect() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(finished_bytes_, 0) >= kMaxFinishedBytes) changed_.notify_all();
  return std::exchange(finished_, {});
}

Workers::OpenBatch* Workers::ChooseBatch(Job& job, bool& may_begin) {
  OpenBatch* least_staffed = nullptr;
  for (OpenBatch& batch : job.open) {
    if (batch.share.positions.empty()) continue;
    if (least_staffed == nullptr || batch.workers < least_staffed->workers) least_staffed = &batch;
  }
  // Workers on one batch wait for the work that it shares, so each has its own if memory allows.
  if (!may_begin || job.handed_out || (least_staffed != nullptr && least_staffed->workers == 0)) {
    return least_staffed;
  }
  if (job.next.batch == nullptr) job.next = job.runs->Next(count_);
  job.handed_out = job.next.batch == nullptr;
  if (job.handed_out) return least_staffed;
  may_begin = open_bytes_ == 0 || open_bytes_ + job.next.bytes <= kMaxWorkingBytes;
  if (!may_begin) return least_staffed;
  open_bytes_ += job.next.bytes;
  return &job.open.emplace_back(OpenBatch{job.runs, std::exchange(job.next, {})});
}

std::pair<Workers::Job*, Workers::OpenBatch*> Workers::Choose() {
  jobs_.sort([](const Job& a, const Job& b) { return a.served < b.served; });
  bool may_begin = true;
  for (Job& job : jobs_) {
    if (job.runs->stopped()) continue;
    if (OpenBatch* const batch = ChooseBatch(job, may_begin)) return {&job, batch};
  }
  return {};
}

void Workers::Run(Job& job, OpenBatch& batch, std::unique_lock<std::mutex>& lock) {
  Expect(!batch.share.positions.empty(), "a worker is given a batch with work left");
  const size_t position = batch.share.positions.back();
  batch.share.positions.pop_back();
  ++batch.workers;
  if (!batch.share.positions.empty()) changed_.notify_all();
  lock.unlock();

  const Clock::time_point start = Clock::now();
  const PendingRuns& runs = *job.runs;
  Finished finished{runs.job(), batch.share.batch->Run(position)};
  size_t bytes = 0;
  if (finished.records.ok()) {
    std::erase_if(*finished.records, [&](const RunRecord& run) { return !runs.Wants(run.run); });
    for (const RunRecord& run : *finished.records) bytes += run.row.size() + run.curve.size();
  }

  lock.lock();
  --batch.workers;
  job.served += Clock::now() - start;
  if (runs.stopped()) return;
  finished_.push_back(std::move(finished));
  finished_bytes_ += bytes;
  if (finished_bytes_ >= kNotifyBytes) notify_();
}

bool Workers::Sweep(std::unique_lock<std::mutex>& lock) {
  std::list<Job> jobs_over;
  std::list<OpenBatch> batches_over;
  for (auto next_job = jobs_.begin(); next_job != jobs_.end();) {
    const auto job = next_job++;
    const bool stopped = job->runs->stopped();
    for (auto next = job->open.begin(); next != job->open.end();) {
      const auto batch = next++;
      if (batch->workers > 0 || !(stopped || batch->share.positions.empty())) continue;
      open_bytes_ -= batch->share.bytes;
      batches_over.splice(batches_over.end(), job->open, batch);
    }
    if (job->open.empty() && (stopped || job->handed_out)) {
      jobs_over.splice(jobs_over.end(), jobs_, job);
    }
  }
  if (jobs_over.empty() && batches_over.empty()) return false;
  changed_.notify_all();
  if (!jobs_over.empty()) notify_();
  lock.unlock();
  batches_over.clear();
  jobs_over.clear();
  lock.lock();
  return true;
}

void Workers::Work() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    const bool has_room = finished_bytes_ < kMaxFinishedBytes;
    const auto [job, batch] = has_room ? Choose() : std::pair<Job*, OpenBatch*>();
    if (batch != nullptr) Run(*job, *batch, lock);
    if (Sweep(lock) || batch != nullptr) continue;
    notify_();
    changed_.wait(lock);
  }
}

}  // namespace loopwise::jobs
