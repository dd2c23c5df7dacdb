#include "server/jobs/workers.h"

#include <algorithm>
#include <utility>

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
    jobs_.push_back(std::move(runs));
  }
  changed_.notify_all();
  while (std::ssize(threads_) < count_) threads_.emplace_back("loopwise-job", [this] { Work(); });
}

bool Workers::Hungry() {
  const std::lock_guard lock(mutex_);
  return jobs_.empty();
}

std::vector<Workers::Finished> Workers::Collect() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(finished_bytes_, 0) >= kMaxFinishedBytes) changed_.notify_all();
  return std::exchange(finished_, {});
}

std::shared_ptr<Workers::Open> Workers::Choose() {
  while (waiting_ == nullptr && !jobs_.empty()) {
    PendingRuns::Share share = jobs_.front()->Next(count_);
    if (share.batch != nullptr) {
      waiting_ = std::make_shared<Open>(jobs_.front(), std::move(share));
    } else {
      jobs_.pop_front();
      notify_();
    }
  }
  if (waiting_ != nullptr &&
      (open_.empty() || open_bytes_ + waiting_->share.bytes <= kMaxWorkingBytes)) {
    open_bytes_ += waiting_->share.bytes;
    return open_.emplace_back(std::exchange(waiting_, nullptr));
  }
  const auto begun = std::ranges::find_if(
      open_, [](const std::shared_ptr<Open>& open) { return !open->share.positions.empty(); });
  return begun == open_.end() ? nullptr : *begun;
}

void Workers::Leave(std::shared_ptr<Open>& open, std::unique_lock<std::mutex>& lock) {
  // Workers take and drop their references under the lock, so the count is exact.
  if (open.use_count() > 2) {
    open = nullptr;
    return;
  }
  open_.remove(open);
  open_bytes_ -= open->share.bytes;
  if (waiting_ != nullptr) changed_.notify_all();
  lock.unlock();
  open = nullptr;
  lock.lock();
}

void Workers::Work() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Open> open;
  while (!closing_) {
    if (open != nullptr && open->runs->stopped()) open->share.positions.clear();
    if (open != nullptr && open->share.positions.empty()) {
      Leave(open, lock);
      continue;
    }
    const bool room = finished_bytes_ < kMaxFinishedBytes;
    if (room && open == nullptr) {
      open = Choose();
      if (open != nullptr && open->share.positions.size() > 1) changed_.notify_all();
    }
    if (!room || open == nullptr) {
      notify_();
      changed_.wait(lock);
      continue;
    }
    const size_t position = open->share.positions.back();
    open->share.positions.pop_back();
    lock.unlock();

    const PendingRuns& runs = *open->runs;
    Finished finished{runs.job(), open->share.batch->Run(position)};
    size_t bytes = 0;
    if (finished.records.ok()) {
      std::erase_if(*finished.records,
                    [&](const RunRecord& record) { return !runs.Wants(record.run); });
      for (const RunRecord& record : *finished.records)
        bytes += record.row.size() + record.curve.size();
    }

    lock.lock();
    if (runs.stopped()) continue;
    finished_.push_back(std::move(finished));
    finished_bytes_ += bytes;
    if (finished_bytes_ >= kNotifyBytes) notify_();
  }
}

}  // namespace loopwise::jobs
