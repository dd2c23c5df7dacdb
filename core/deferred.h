// A pure computation that is started now and needed later.
//
// A thread that serves live loops names an executor, which then runs its computations meanwhile.
// On any other thread they run when their result is asked for. The result is the same either way.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

namespace loopwise {

// It may drop a task, or run it late.
using Executor = void (*)(std::function<void()> task);
inline thread_local Executor executor_of_this_thread = nullptr;

template <typename Result>
class Deferred {
 public:
  // `compute` owns all that it reads.
  explicit Deferred(std::function<Result()> compute) : state_(std::make_shared<State>()) {
    state_->compute = std::move(compute);
  }

  // Hands it to this thread's executor, if there is one.
  void Start() const {
    if (executor_of_this_thread == nullptr) return;
    executor_of_this_thread([weak = std::weak_ptr(state_)] {
      if (const auto state = weak.lock()) state->Run();
    });
  }

  // Waits if the executor is at work on it, and computes it here if that has not begun.
  Result& Get() const {
    state_->Run();
    return state_->result;
  }

 private:
  struct State {
    void Run() {
      const std::scoped_lock lock(mutex);
      if (compute) result = std::exchange(compute, nullptr)();
    }

    std::mutex mutex;
    std::function<Result()> compute;
    Result result;
  };

  std::shared_ptr<State> state_;
};

}  // namespace loopwise
