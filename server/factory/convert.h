// Between the protocol's values and core's. `field` is the name that an error gives.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/control/problem.h"
#include "core/math/matrix.h"
#include "loopwise/v1/common.pb.h"

namespace loopwise {

using Doubles = google::protobuf::RepeatedField<double>;

inline Values AsValues(const Doubles& values) {
  return {values.data(), static_cast<size_t>(values.size())};
}
Vector ToVector(const Doubles& values);
// An absent matrix becomes an empty one. Only the count of values is checked.
absl::StatusOr<Matrix> ToMatrix(const v1::Matrix& matrix, absl::string_view field);
// Neither is resolved yet.
absl::StatusOr<Cost> ToCost(const v1::Cost& cost);
Limits ToLimits(const v1::Limits& limits);

Doubles ToProto(const Vector& vector);
v1::Matrix ToProto(const Matrix& matrix);

}  // namespace loopwise
