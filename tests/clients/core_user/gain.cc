// Prints the LQR gain of the double integrator.
#include <cstdio>

#include "core/math/riccati.h"

int main() {
  using loopwise::Matrix;
  const auto solution = loopwise::SolveRiccati(Matrix{{1, 1}, {0, 1}}, Matrix{{0}, {1}},
                                               Matrix::Identity(2, 2), Matrix::Identity(1, 1));
  if (!solution.ok()) return 1;
  std::printf("%.10f %.10f\n", solution->K(0, 0), solution->K(0, 1));
}
