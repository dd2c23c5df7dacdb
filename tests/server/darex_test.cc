// The Riccati solver on the DAREX problems (Benner, Laub and Mehrmann), which are not kept here.
//
// LOOPWISE_DAREX names a JSON file: a list of objects with `name`, and A, B, Q, R and X_reference
// as lists of rows. This test sits beside the server's because protobuf reads the JSON.
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/math/dense.h"
#include "core/math/product.h"
#include "core/math/riccati.h"

namespace loopwise {
namespace {

Matrix Read(const google::protobuf::Struct& problem, const std::string& name) {
  const auto& rows = problem.fields().at(name).list_value().values();
  Matrix M(rows.size(), rows[0].list_value().values_size());
  for (int i = 0; i < M.rows(); ++i) {
    for (int j = 0; j < M.cols(); ++j) M(i, j) = rows[i].list_value().values(j).number_value();
  }
  return M;
}

TEST(Darex, EveryResidualIsAtRoundingLevel) {
  const char* path = std::getenv("LOOPWISE_DAREX");
  if (path == nullptr) GTEST_SKIP() << "LOOPWISE_DAREX is not set";
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  google::protobuf::ListValue problems;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(text.str(), &problems).ok()) << path;
  ASSERT_GT(problems.values_size(), 0);

  for (const google::protobuf::Value& value : problems.values()) {
    const google::protobuf::Struct& problem = value.struct_value();
    const std::string& name = problem.fields().at("name").string_value();
    const Matrix A = Read(problem, "A"), B = Read(problem, "B");
    const Matrix Q = Read(problem, "Q"), R = Read(problem, "R");
    const auto solution = SolveRiccati(A, B, Q, R);
    ASSERT_TRUE(solution.ok()) << name << ": " << solution.status();
    const Matrix& X = solution->X;
    const Matrix coupling = Product(B.transpose(), X, A);
    const Matrix K = Solve(R + Product(B.transpose(), X, B), coupling).value();
    const Matrix defect = Product(A.transpose(), X, A) - Product(coupling.transpose(), K) + Q - X;
    const double residual = defect.norm() / std::max(1.0, X.norm());
    RecordProperty(name, testing::PrintToString(residual));
    EXPECT_LE(residual, 1e-14) << name;
    EXPECT_LE((X - Read(problem, "X_reference")).norm(), 1e-7 * X.norm()) << name;
    EXPECT_LT(SpectralRadius(A - Product(B, solution->K)), 1) << name;
  }
}

}  // namespace
}  // namespace loopwise
