#include "server/sessions/memory_budget.h"

#include <malloc.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/check.h"

namespace loopwise {
namespace {

// The memory of a session that took this share of the limit goes back to the system at once.
// Otherwise it would stay with its thread's arena, of no use to a session that another builds.
constexpr int64_t kLimitPerLargeSession = 64;

}  // namespace

MemoryBudget::~MemoryBudget() {
  Expect(promised_copies_.empty() && copied_bytes_ == 0, "the budget outlives its reservations");
}

absl::StatusOr<MemoryBudget::Reservation> MemoryBudget::Reserve(Use wanted, int64_t copy_bytes) {
  while (true) {
    absl::Status taken = TryReserve(wanted, copy_bytes);
    if (taken.ok()) break;
    if (wanted.bytes + copy_bytes > limit_.bytes || !evict_()) return taken;
  }
  return Reservation(this, [this, wanted, copy_bytes](void*) { Release(wanted, copy_bytes); });
}

absl::Status MemoryBudget::TryReserve(Use wanted, int64_t copy_bytes) {
  const std::lock_guard lock(mutex_);
  if (use_.sessions + wanted.sessions > limit_.sessions) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server is at its limit of ", limit_.sessions,
                     " sessions in use (--max_sessions); close or delete one, and try again"));
  }
  const int64_t promised = promised_copies_.empty() ? 0 : *promised_copies_.rbegin();
  const int64_t for_copies = std::max({copy_bytes, promised, copied_bytes_});
  if (use_.bytes + wanted.bytes + for_copies > limit_.bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("this needs ", (wanted.bytes >> 20) + 1, " MiB, saving needs ",
                     (for_copies >> 20) + 1, " more, and sessions hold ", use_.bytes >> 20,
                     " of the server's limit of ", limit_.bytes >> 20, " MiB (--max_memory_mb)"));
  }
  use_.sessions += wanted.sessions;
  use_.bytes += wanted.bytes;
  promised_copies_.insert(copy_bytes);
  return absl::OkStatus();
}

void MemoryBudget::Release(Use held, int64_t copy_bytes) {
  if (held.sessions > 0 && held.bytes > limit_.bytes / kLimitPerLargeSession) malloc_trim(0);
  const std::lock_guard lock(mutex_);
  use_.sessions -= held.sessions;
  use_.bytes -= held.bytes;
  promised_copies_.erase(promised_copies_.find(copy_bytes));
  released_.notify_all();
}

absl::StatusOr<MemoryBudget::Reservation> MemoryBudget::ReserveCopy(
    int64_t bytes, std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const auto fits = [&] { return use_.bytes + copied_bytes_ + bytes <= limit_.bytes; };
  if (!released_.wait_for(lock, patience, fits)) {
    return absl::ResourceExhaustedError(
        "other sessions' checkpoints or snapshots hold the server's spare memory "
        "(--max_memory_mb); try again");
  }
  copied_bytes_ += bytes;
  return Reservation(this, [this, bytes](void*) {
    const std::lock_guard releasing(mutex_);
    copied_bytes_ -= bytes;
    released_.notify_all();
  });
}

MemoryBudget::Use MemoryBudget::use() const {
  const std::lock_guard lock(mutex_);
  return {use_.sessions, use_.bytes + copied_bytes_};
}

}  // namespace loopwise
