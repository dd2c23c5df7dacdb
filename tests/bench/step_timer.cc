// Times steps through the C++ client. bench_step.py describes how it is used.
#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "loopwise/client.h"

int main(int /*count*/, char** arguments) {
  using Clock = std::chrono::steady_clock;
  std::string bytes;
  absl::Base64Unescape(arguments[2], &bytes);
  loopwise::v1::LoopConfig config;
  config.ParseFromString(bytes);
  auto session = loopwise::client::Client::Connect(arguments[1]).value().Open(config).value();

  std::array<double, 2> y{}, r{1, -1};
  int64_t step = 0;
  for (int count = 0, period_us = 0; std::cin >> count >> period_us;) {
    std::vector<int64_t> times(count);
    Clock::time_point due = Clock::now();
    for (int64_t& time : times) {
      std::this_thread::sleep_until(due += std::chrono::microseconds(period_us));
      const Clock::time_point start = Clock::now();
      const std::span<const double> u = session.Step(y, r).value();
      time = std::chrono::nanoseconds(Clock::now() - start).count();
      ++step;
      const double w = (step * step % 101 - 50) * 1e-3;
      y = {0.8 * y[0] + 0.1 * y[1] + 0.1 * u[0] + w, 0.7 * y[1] + 0.1 * u[1] - w};
    }
    std::cout << absl::StrJoin(times, " ") << '\n' << std::flush;
  }
}
