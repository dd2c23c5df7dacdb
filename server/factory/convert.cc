#include "server/factory/convert.h"

#include <cstdint>

#include "core/status.h"

namespace loopwise {

Vector ToVector(const Doubles& values) { return AsVector(AsValues(values)); }

absl::StatusOr<Matrix> ToMatrix(const v1::Matrix& matrix, absl::string_view field) {
  const uint64_t count = uint64_t{matrix.rows()} * matrix.columns();
  if (count != static_cast<uint64_t>(matrix.values_size())) {
    return Invalid(field, ": its shape (", matrix.rows(), ", ", matrix.columns(), ") takes ", count,
                   " values, but it has ", matrix.values_size());
  }
  if (count == 0) return Matrix();
  return Matrix(
      Eigen::Map<const RowMajorMatrix>(matrix.values().data(), matrix.rows(), matrix.columns()));
}

absl::StatusOr<Cost> ToCost(const v1::Cost& cost) {
  Cost result;
  LOOPWISE_ASSIGN_OR_RETURN(result.Q, ToMatrix(cost.q(), "Q"));
  LOOPWISE_ASSIGN_OR_RETURN(result.R, ToMatrix(cost.r(), "R"));
  LOOPWISE_ASSIGN_OR_RETURN(result.S, ToMatrix(cost.s(), "S"));
  if (!v1::CostShape_IsValid(cost.shape())) {
    return Invalid("cost.shape: ", cost.shape(), " is not a known shape");
  }
  if (cost.shape() != v1::COST_SHAPE_UNSPECIFIED) {
    result.shape = static_cast<CostShape>(cost.shape() - v1::COST_SHAPE_QUADRATIC);
  }
  result.width = ToVector(cost.width());
  return result;
}

Limits ToLimits(const v1::Limits& limits) {
  return {.u_min = ToVector(limits.u_min()),
          .u_max = ToVector(limits.u_max()),
          .du_max = ToVector(limits.du_max()),
          .y_min = ToVector(limits.y_min()),
          .y_max = ToVector(limits.y_max()),
          .fallback = ToVector(limits.fallback())};
}

Doubles ToProto(const Vector& vector) { return {vector.data(), vector.data() + vector.size()}; }

v1::Matrix ToProto(const Matrix& matrix) {
  v1::Matrix result;
  result.set_rows(static_cast<uint32_t>(matrix.rows()));
  result.set_columns(static_cast<uint32_t>(matrix.cols()));
  result.mutable_values()->Resize(static_cast<int>(matrix.size()), 0);
  Eigen::Map<RowMajorMatrix>(result.mutable_values()->mutable_data(), matrix.rows(),
                             matrix.cols()) = matrix;
  return result;
}

}  // namespace loopwise
