// Who is let in: a call's token, and its place under the server's limits.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "server/rpc/call.h"
#include "server/rpc/serve.h"

namespace loopwise {

// Counts itself for as long as it exists.
class ScopedCount {
 public:
  explicit ScopedCount(std::atomic<int64_t>& count) : count_(count), place_(++count) {}
  ScopedCount(const ScopedCount&) = delete;
  ScopedCount& operator=(const ScopedCount&) = delete;
  ~ScopedCount() { --count_; }

  int64_t place() const { return place_; }

 private:
  std::atomic<int64_t>& count_;
  const int64_t place_;
};

// A call, and its place in the frontend's counts.
class CountedCall : private ScopedCount, public Call {
 public:
  CountedCall(Frontend& frontend, grpc_completion_queue* queue)
      : ScopedCount(frontend.coroutines), Call(frontend.server, queue), frontend(frontend) {}

  // Once the call has come, and before anything of it is read.
  absl::Status Admit();

  Frontend& frontend;

 private:
  absl::Status Count(std::atomic<int64_t>& open, int64_t limit, const char* what);

  std::optional<ScopedCount> open_;
};

// Sends the status, unless the call has one, and frees the call once it has ended.
Task Close(std::unique_ptr<CountedCall> call, absl::Status status);

}  // namespace loopwise
