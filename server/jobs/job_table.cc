#include "server/jobs/job_table.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/status.h"
#include "server/jobs/limits.h"
#include "server/log.h"

namespace loopwise::jobs {
namespace {

// Waiting threads are those that also serve the other calls.
constexpr int kMaxWaiters = 2;
constexpr std::chrono::milliseconds kBriefWait{100};

int64_t NowMs() { return absl::ToUnixMillis(absl::Now()); }

template <typename... Parts>
absl::Status Full(const Parts&... parts) {
  return absl::ResourceExhaustedError(absl::StrCat(parts...));
}

// The space that the spec and the results of the runs from `start` up to `stop` will take.
int64_t DiskBytes(const Plan& plan, uint64_t start, uint64_t stop) {
  const uint64_t row = 96 + sizeof(double) * plan.layout.columns_size();
  const uint64_t curve =
      plan.spec.curves().points() * (4 + sizeof(double) * (1 + plan.layout.comparators_size()));
  uint64_t bytes = plan.spec.ByteSizeLong() + plan.layout.ByteSizeLong() + (stop - start) * row;
  for (const Cell& cell : plan.cells) {
    const uint64_t with_curves = std::min<uint64_t>(plan.seeds, plan.spec.curves().seeds());
    bytes += curve * (std::clamp(cell.Run(with_curves, 0), start, stop) -
                      std::clamp(cell.first_run, start, stop));
  }
  return static_cast<int64_t>(bytes);
}

// Lists `now` after `so_far`, unless it is there already.
void Mention(std::string& so_far, const std::string& now) {
  if (absl::StrContains(" " + so_far + " ", " " + now + " ")) return;
  absl::StrAppend(&so_far, " and ", now);
}

}  // namespace

JobTable::JobTable(JobService::Options options, v1::Build build)
    : options_(std::move(options)), build_(std::move(build)) {}

absl::Status JobTable::Load() {
  const std::lock_guard lock(mutex_);
  return Open(false);
}

absl::Status JobTable::Open(bool create) {
  if (store_ != nullptr || !(create || Store::Exists(options_.directory))) return absl::OkStatus();
  LOOPWISE_ASSIGN_OR_RETURN(std::unique_ptr<Store> store, Store::Open(options_.directory));
  LOOPWISE_ASSIGN_OR_RETURN(std::vector<stored::JobRecord> records, store->ReadRecords());
  store_ = std::move(store);
  for (stored::JobRecord& record : records) Insert(std::move(record));
  return absl::OkStatus();
}

void JobTable::Insert(stored::JobRecord record) {
  Entry& entry = entries_[record.sequence()];
  entry.record = std::move(record);
  by_id_[entry.record.job().id()] = &entry;
  if (!entry.record.request_id().empty()) by_request_[entry.record.request_id()] = &entry;
  disk_bytes_ += entry.record.disk_bytes();
  if (Ended(entry.record.job())) return;
  entry.record.mutable_job()->set_state(v1::JOB_STATE_QUEUED);
  ++queued_;
}

absl::StatusOr<JobTable::Entry*> JobTable::Lookup(const std::string& id) {
  LOOPWISE_RETURN_IF_ERROR(Open(false));
  const auto found = by_id_.find(id);
  if (found != by_id_.end()) return found->second;
  if (id.size() > kMaxLabelBytes) return absl::NotFoundError("job: no job has so long an id");
  return absl::NotFoundError(absl::StrCat("job: there is no job \"", id, "\""));
}

void JobTable::Move(Entry& entry, v1::JobState state) {
  v1::Job& job = *entry.record.mutable_job();
  const auto count = [&](int change) {
    if (job.state() == v1::JOB_STATE_QUEUED) queued_ += change;
    if (job.state() == v1::JOB_STATE_RUNNING) running_ += change;
  };
  count(-1);
  job.set_state(state);
  count(+1);
  moved_.notify_all();
  if (entry.stop != nullptr) *entry.stop = true;
  entry.stop = state == v1::JOB_STATE_RUNNING ? std::make_shared<sim::StopFlag>() : nullptr;
}

// The job ends even if the disk fails. It would then go on after a restart.
absl::Status JobTable::End(Entry& entry, v1::JobState state, absl::string_view error) {
  Move(entry, state);
  v1::Job& job = *entry.record.mutable_job();
  job.set_ended_ms(NowMs());
  job.set_error(std::string(error));
  Log(error.empty() ? LogLevel::kInfo : LogLevel::kError, "job ", job.id(), " ended after ",
      job.runs_finished(), " of ", job.runs(), " runs", error.empty() ? "" : ": ", error);
  return store_->Update(entry.record);
}

absl::Status JobTable::CheckLimits(int64_t disk_bytes) const {
  if (queued_ + running_ >= kMaxUnfinishedJobs) {
    return Full("the server has ", kMaxUnfinishedJobs, " unfinished jobs, which is its limit");
  }
  if (std::ssize(entries_) >= kMaxJobs) {
    return Full("the server holds ", kMaxJobs, " jobs, which is its limit; delete some");
  }
  if (disk_bytes > options_.max_disk_bytes - disk_bytes_) {
    return Full("the job's results would take ", (disk_bytes >> 20) + 1,
                " MiB, but other jobs take ", disk_bytes_ >> 20, " of the ",
                options_.max_disk_bytes >> 20,
                " MiB allowed; delete some, keep fewer curves, or raise --max_job_disk_mb");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Job> JobTable::Submit(v1::SubmitJobRequest& request, const Plan& plan) {
  const uint64_t runs = plan.layout.runs();
  const uint64_t stop = request.has_stop() ? request.stop() : runs;
  if (request.request_id().size() > kMaxLabelBytes) {
    return Invalid("request_id: it is longer than ", kMaxLabelBytes, " bytes");
  }
  if (stop > runs) return Invalid("stop: it is ", stop, ", but the spec has ", runs, " runs");
  if (request.start() >= stop) {
    return Invalid("start: it is ", request.start(), ", but must be less than stop (", stop, ")");
  }
  if (stop - request.start() > kMaxJobRuns) {
    return Invalid("seeds: the job has ", stop - request.start(), " runs, but the limit is ",
                   kMaxJobRuns, "; submit it in shares");
  }
  stored::JobRecord record;
  record.set_request_id(request.request_id());
  record.set_disk_bytes(DiskBytes(plan, request.start(), stop));
  v1::Job& job = *record.mutable_job();
  job.set_id(absl::StrFormat("%016x", absl::Uniform<uint64_t>(absl::BitGen())));
  job.set_name(plan.spec.name());
  job.set_state(v1::JOB_STATE_QUEUED);
  job.set_start(request.start());
  job.set_runs(stop - request.start());
  job.set_created_ms(NowMs());
  *job.mutable_build() = build_;
  v1::GetJobResponse spec;
  *spec.mutable_layout() = plan.layout;
  spec.mutable_spec()->Swap(request.mutable_spec());

  const std::lock_guard lock(mutex_);
  LOOPWISE_RETURN_IF_ERROR(Open(true));
  if (const auto first = by_request_.find(request.request_id()); first != by_request_.end()) {
    return first->second->record.job();
  }
  LOOPWISE_RETURN_IF_ERROR(CheckLimits(record.disk_bytes()));
  record.set_sequence(entries_.empty() ? 0 : entries_.rbegin()->first + 1);
  LOOPWISE_RETURN_IF_ERROR(Within("the job cannot be saved: ", store_->Create(record, spec)));
  Log(LogLevel::kInfo, "queued job ", job.id(), " of ", job.runs(), " runs");
  Insert(record);
  return job;
}

absl::StatusOr<v1::Job> JobTable::Find(const std::string& id) {
  const std::lock_guard lock(mutex_);
  LOOPWISE_ASSIGN_OR_RETURN(const Entry* entry, Lookup(id));
  return entry->record.job();
}

bool JobTable::WaitBriefly(const std::string& id) {
  std::unique_lock lock(mutex_);
  if (waiters_ >= kMaxWaiters) return false;
  ++waiters_;
  moved_.wait_for(lock, kBriefWait, [&] {
    const auto found = by_id_.find(id);
    return found == by_id_.end() || Ended(found->second->record.job());
  });
  --waiters_;
  return true;
}

absl::StatusOr<std::vector<v1::Job>> JobTable::List() {
  const std::lock_guard lock(mutex_);
  LOOPWISE_RETURN_IF_ERROR(Open(false));
  std::vector<v1::Job> jobs;
  jobs.reserve(entries_.size());
  for (const auto& [sequence, entry] : entries_) jobs.push_back(entry.record.job());
  return jobs;
}

absl::StatusOr<v1::Job> JobTable::Cancel(const std::string& id) {
  const std::lock_guard lock(mutex_);
  LOOPWISE_ASSIGN_OR_RETURN(Entry * entry, Lookup(id));
  if (!Ended(entry->record.job())) {
    LOOPWISE_RETURN_IF_ERROR(Within("the job has stopped, but a restart would resume it: ",
                                    End(*entry, v1::JOB_STATE_CANCELLED)));
  }
  return entry->record.job();
}

absl::Status JobTable::Delete(const std::string& id) {
  const std::lock_guard lock(mutex_);
  LOOPWISE_ASSIGN_OR_RETURN(Entry * entry, Lookup(id));
  return Remove(*entry);
}

absl::Status JobTable::Remove(Entry& entry) {
  const stored::JobRecord record = entry.record;
  LOOPWISE_RETURN_IF_ERROR(store_->Delete(record.job().id()));
  Move(entry, v1::JOB_STATE_CANCELLED);
  disk_bytes_ -= record.disk_bytes();
  by_id_.erase(record.job().id());
  by_request_.erase(record.request_id());
  entries_.erase(record.sequence());
  Log(LogLevel::kInfo, "deleted job ", record.job().id());
  return absl::OkStatus();
}

std::optional<JobTable::Started> JobTable::StartNext() {
  const std::lock_guard lock(mutex_);
  if (queued_ == 0 || stopping_) return std::nullopt;
  Entry& entry = std::ranges::find_if(entries_, [](const auto& pair) {
                   return pair.second.record.job().state() == v1::JOB_STATE_QUEUED;
                 })->second;
  Move(entry, v1::JOB_STATE_RUNNING);
  v1::Job& job = *entry.record.mutable_job();
  if (job.runs_finished() == 0) *job.mutable_build() = build_;
  Mention(*job.mutable_build()->mutable_version(), build_.version());
  Mention(*job.mutable_build()->mutable_instruction_level(), build_.instruction_level());
  return Started{job, entry.stop};
}

void JobTable::Record(const std::string& id, std::span<const RunRecord> results) {
  const std::lock_guard lock(mutex_);
  const absl::StatusOr<Entry*> found = Lookup(id);
  if (!found.ok() || Ended((*found)->record.job())) return;
  Entry& entry = **found;
  stored::JobRecord record = entry.record;
  v1::Job& job = *record.mutable_job();
  job.set_runs_finished(job.runs_finished() + results.size());
  job.set_runs_diverged(job.runs_diverged() +
                        std::ranges::count(results, v1::RUN_STATUS_DIVERGED, &RunRecord::status));
  job.set_runs_failed(job.runs_failed() +
                      std::ranges::count(results, v1::RUN_STATUS_FAILED, &RunRecord::status));
  if (const absl::Status saved = store_->Update(record, results); !saved.ok()) {
    End(entry, v1::JOB_STATE_FAILED, absl::StrCat("its results cannot be saved: ", saved.message()))
        .IgnoreError();
    return;
  }
  entry.record = record;
  runs_finished_ += std::ssize(results);
  // If this last write is lost, a restart finds nothing left to run, and ends the job again.
  if (job.runs_finished() == job.runs()) End(entry, v1::JOB_STATE_DONE).IgnoreError();
}

void JobTable::Fail(const std::string& id, const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  const absl::StatusOr<Entry*> found = Lookup(id);
  if (!found.ok() || Ended((*found)->record.job()) || stopping_) return;
  End(**found, v1::JOB_STATE_FAILED, cause.message()).IgnoreError();
}

void JobTable::Expire() {
  const std::lock_guard lock(mutex_);
  const int64_t oldest =
      NowMs() - absl::ToInt64Milliseconds(absl::Hours(24) * options_.retention_days);
  for (auto next = entries_.begin(); next != entries_.end();) {
    Entry& entry = (next++)->second;
    const v1::Job& job = entry.record.job();
    if (Ended(job) && job.ended_ms() <= oldest && !Remove(entry).ok()) return;
  }
}

void JobTable::StopAll() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (auto& [sequence, entry] : entries_) {
    if (entry.stop != nullptr) *entry.stop = true;
  }
}

}  // namespace loopwise::jobs
