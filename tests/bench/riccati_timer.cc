// Times the Riccati solver for bench_riccati.py.
//
// It reads n, m, a count of solves, and A, B, Q and R row by row. For each further word it prints
// the seconds that a solve took, and the trace of X.
#include <chrono>
#include <iomanip>
#include <iostream>
#include <string>

#include "core/math/riccati.h"

namespace {

loopwise::Matrix Read(int rows, int columns) {
  loopwise::RowMajorMatrix M(rows, columns);
  for (Eigen::Index i = 0; i < M.size(); ++i) std::cin >> M(i);
  return M;
}

}  // namespace

int main() {
  int n = 0, m = 0, count = 0;
  std::cin >> n >> m >> count;
  const loopwise::Matrix A = Read(n, n), B = Read(n, m), Q = Read(n, n), R = Read(m, m);
  for (std::string word; std::cin >> word;) {
    double trace = 0;
    const auto start = std::chrono::steady_clock::now();
    for (int k = 0; k < count; ++k) trace = loopwise::SolveRiccati(A, B, Q, R).value().X.trace();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << std::setprecision(17) << elapsed.count() / count << ' ' << trace << '\n'
              << std::flush;
  }
}
