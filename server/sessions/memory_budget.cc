#include "server/sessions/memory_budget.h"

#include "absl/strings/str_cat.h"

namespace loopwise {

absl::StatusOr<MemoryBudget::Reservation> MemoryBudget::Reserve(Use wanted) {
  for (absl::Status taken = TryReserve(wanted); !taken.ok(); taken = TryReserve(wanted)) {
    if (wanted.bytes > limit_.bytes || !evict_()) return taken;
  }
  return Reservation(this, [this, wanted](void*) {
    const std::lock_guard lock(mutex_);
    use_.sessions -= wanted.sessions;
    use_.bytes -= wanted.bytes;
  });
}

absl::Status MemoryBudget::TryReserve(Use wanted) {
  const std::lock_guard lock(mutex_);
  if (use_.sessions + wanted.sessions > limit_.sessions) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the server is at its limit of ", limit_.sessions,
                     " sessions in use (--max_sessions); close or delete one, and try again"));
  }
  if (use_.bytes + wanted.bytes > limit_.bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "this needs ", (wanted.bytes >> 20) + 1, " MiB, and sessions hold ", use_.bytes >> 20,
        " of the server's limit of ", limit_.bytes >> 20, " MiB (--max_memory_mb)"));
  }
  use_.sessions += wanted.sessions;
  use_.bytes += wanted.bytes;
  return absl::OkStatus();
}

MemoryBudget::Use MemoryBudget::use() const {
  const std::lock_guard lock(mutex_);
  return use_;
}

}  // namespace loopwise
