#include "server/sessions/registry.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/check.h"
#include "core/status.h"
#include "server/log.h"

namespace loopwise {
namespace {

// The store's write buffers come on top of the memory limit, so they take a small share of it.
constexpr int64_t kLimitPerWriteBuffers = 16;
// When room is needed, a session without a stream gives way after this long.
constexpr std::chrono::seconds kGrace{3};

template <typename Request>
stored::Header HeaderFor(const Request& request) {
  stored::Header header;
  header.set_name(request.name());
  header.set_request_id(request.request_id());
  header.set_writer(request.writer());
  return header;
}

}  // namespace

Registry::Registry(Options options, std::unique_ptr<Store> store, Counters& counters)
    : options_(std::move(options)),
      store_(std::move(store)),
      memory_({.sessions = options_.max_sessions, .bytes = options_.max_memory_bytes},
              [this] { return UnloadOne(); }),
      host_{*store_, memory_, counters} {}

absl::StatusOr<std::unique_ptr<Registry>> Registry::Start(Options options, Counters& counters) {
  LOOPWISE_ASSIGN_OR_RETURN(auto store,
                            Store::Open(options.directory, options.durable,
                                        options.max_memory_bytes / kLimitPerWriteBuffers));
  std::unique_ptr<Registry> registry(new Registry(std::move(options), std::move(store), counters));
  absl::flat_hash_map<SessionId, uint64_t> revisions;
  LOOPWISE_RETURN_IF_ERROR(registry->store_->ScanHeaders([&](SessionId id, stored::Header header) {
    revisions[id] = header.revision();
    registry->Insert(Session::Stored(registry->host_, id, std::move(header)));
    return absl::OkStatus();
  }));
  registry->store_->safety_log().DropIf([&](const stored::SafetyEntry& entry) {
    const auto found = revisions.find(entry.session());
    return found == revisions.end() || entry.revision() <= found->second;
  });
  return registry;
}

absl::StatusOr<v1::Session> Registry::Open(v1::OpenRequest& request,
                                           const std::atomic<bool>& abandoned) {
  Session::Copy start;
  start.checkpoint.mutable_config()->Swap(request.mutable_config());
  start.checkpoint.set_members(request.members());
  return Create(HeaderFor(request), std::move(start), /*restored=*/false, abandoned);
}

absl::StatusOr<v1::Session> Registry::Restore(const v1::RestoreRequest& request,
                                              Session::Copy start,
                                              const std::atomic<bool>& abandoned) {
  auto session = Create(HeaderFor(request), std::move(start), /*restored=*/true, abandoned);
  if (absl::IsDataLoss(session.status())) {
    return Invalid("snapshot: it is damaged: ", session.status().message());
  }
  return session;
}

absl::Status Registry::CheckNames(const stored::Header& header) const {
  const std::string& name = header.name();
  if (name.size() > kMaxNameBytes || header.request_id().size() > kMaxNameBytes) {
    return Invalid(name.size() > kMaxNameBytes ? "name" : "request_id", ": it is longer than ",
                   kMaxNameBytes, " bytes");
  }
  if (std::ranges::any_of(name, absl::ascii_iscntrl)) {
    return Invalid("name: it holds a control character, such as a line break");
  }
  if (!name.empty() && !options_.durable) {
    return absl::FailedPreconditionError(
        "name: a named session is kept, but this private server keeps nothing; pass "
        "connect(data_dir=...), or leave the name out");
  }
  return absl::OkStatus();
}

absl::Status Registry::CheckSpace(const std::string& name) const {
  if (by_name_.contains(name) || by_id_.contains(name)) {
    return absl::AlreadyExistsError(absl::StrCat("name: there is a session '", name,
                                                 "' already; attach to it, or delete it first"));
  }
  if (std::ssize(by_id_) >= options_.max_stored_sessions) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server is at its limit of ", options_.max_stored_sessions,
                     " stored sessions (--max_stored_sessions); delete some"));
  }
  if (checkpoint_bytes_ > options_.max_checkpoint_bytes) {
    return absl::ResourceExhaustedError(
        "stored sessions fill their share of the server's disk limit (--max_disk_mb); delete some");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Session> Registry::Create(stored::Header header, Session::Copy start,
                                             bool restored, const std::atomic<bool>& abandoned) {
  LOOPWISE_RETURN_IF_ERROR(CheckNames(header));
  std::vector<std::string> keys;
  if (!header.name().empty()) keys.push_back("name " + header.name());
  if (!header.request_id().empty()) keys.push_back("request " + header.request_id());

  std::unique_lock lock(mutex_);
  opened_.wait(lock, [&] {
    return std::ranges::none_of(keys, [&](const auto& key) { return opening_.contains(key); });
  });
  if (const auto first = by_request_.find(header.request_id()); first != by_request_.end()) {
    const std::shared_ptr<Session> session = first->second;
    lock.unlock();
    return session->Describe();
  }
  LOOPWISE_RETURN_IF_ERROR(CheckSpace(header.name()));
  opening_.insert(keys.begin(), keys.end());
  const auto id = absl::Uniform<SessionId>(random_);
  lock.unlock();

  const auto created =
      Session::Create(host_, id, std::move(header), std::move(start), restored, abandoned);

  lock.lock();
  for (const std::string& key : keys) opening_.erase(key);
  if (created.ok()) Insert(*created);
  lock.unlock();
  opened_.notify_all();
  LOOPWISE_RETURN_IF_ERROR(created.status());
  Session& session = **created;
  checkpoint_bytes_ += session.checkpoint_bytes();
  Log(LogLevel::kInfo, restored ? "restored" : "opened", " session ", session.id_text(), " ",
      session.name());
  return session.Describe();
}

void Registry::Insert(const std::shared_ptr<Session>& session) {
  Expect(by_id_.emplace(session->id_text(), session).second, "a session's id is its own");
  if (!session->name().empty()) {
    // An open that failed at its sync may have reached the disk, and its name been used again.
    std::shared_ptr<Session>& named = by_name_[session->name()];
    if (named == nullptr || named->created_ms() < session->created_ms()) named = session;
  }
  if (!session->request_id().empty()) by_request_[session->request_id()] = session;
}

absl::StatusOr<std::shared_ptr<Session>> Registry::Find(const std::string& id_or_name) const {
  if (id_or_name.empty()) return Invalid("session: give the id or the name of a session");
  const std::lock_guard lock(mutex_);
  for (const Index* index : {&by_id_, &by_name_}) {
    if (const auto found = index->find(id_or_name); found != index->end()) return found->second;
  }
  return NoSuchSession(id_or_name);
}

absl::Status Registry::Delete(Session& session) {
  LOOPWISE_RETURN_IF_ERROR(session.Delete());
  checkpoint_bytes_ -= session.checkpoint_bytes();
  Log(LogLevel::kInfo, "deleted session ", session.id_text(), " ", session.name());
  const std::lock_guard lock(mutex_);
  const auto named = by_name_.find(session.name());
  if (named != by_name_.end() && named->second.get() == &session) by_name_.erase(named);
  by_request_.erase(session.request_id());
  by_id_.erase(session.id_text());
  return absl::OkStatus();
}

std::vector<std::shared_ptr<Session>> Registry::All() const {
  std::vector<std::shared_ptr<Session>> all;
  const std::lock_guard lock(mutex_);
  all.reserve(by_id_.size());
  for (const auto& [id, session] : by_id_) all.push_back(session);
  return all;
}

bool Registry::UnloadOne() {
  const Clock::time_point latest = Clock::now() - kGrace;
  const auto is_idle = [&](const Session& session) {
    return session.loaded() && session.streams == 0 && session.last_used() < latest;
  };
  const std::lock_guard lock(idle_mutex_);
  for (const bool refill : {false, true}) {
    if (refill) {
      std::vector<std::pair<Clock::time_point, std::shared_ptr<Session>>> found;
      for (auto& session : All()) {
        if (is_idle(*session)) found.emplace_back(session->last_used(), session);
      }
      std::ranges::sort(found, std::greater());
      for (auto& [used, session] : found) idle_.push_back(std::move(session));
    }
    while (!idle_.empty()) {
      const std::shared_ptr<Session> session = std::move(idle_.back());
      idle_.pop_back();
      if (is_idle(*session) && session->Unload()) return true;
    }
  }
  return false;
}

}  // namespace loopwise
