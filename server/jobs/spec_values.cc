#include "server/jobs/spec_values.h"

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/math/covariance.h"
#include "core/status.h"
#include "server/jobs/limits.h"

namespace loopwise::jobs {

void SpreadWeight(v1::Matrix& weight, int size) {
  if (weight.rows() != 1 || weight.columns() != 1 || weight.values_size() != 1) return;
  weight = ToProto(Matrix(Vector::Constant(size, weight.values(0)).asDiagonal()));
}

absl::Status CheckRange(absl::string_view field, double value, double low, double high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return Invalid(
      absl::StrFormat("%s: it is %.10g, but must be from %.10g to %.10g", field, value, low, high));
}

absl::StatusOr<Vector> ReadChannels(absl::string_view field, const Doubles& values, int channels,
                                    double by_default, double low) {
  if (values.size() > 1 && values.size() != channels) {
    return Invalid(field, ": it has ", values.size(), " values, but must have 1 or ", channels);
  }
  for (const double value : values) {
    LOOPWISE_RETURN_IF_ERROR(CheckRange(field, value, low, kMaxValue));
  }
  if (values.size() == channels) return ToVector(values);
  return Vector(Vector::Constant(channels, values.empty() ? by_default : values[0]));
}

absl::StatusOr<Matrix> ReadMatrix(absl::string_view field, const v1::Matrix& matrix) {
  LOOPWISE_ASSIGN_OR_RETURN(Matrix result, ToMatrix(matrix, field));
  if (result.size() == 0) return Invalid(field, ": it is missing");
  for (int at = 0; at < matrix.values_size(); ++at) {
    if (std::abs(matrix.values(at)) <= kMaxValue) continue;
    return Invalid(field, ": the value at (", at / result.cols(), ", ", at % result.cols(), ") is ",
                   matrix.values(at), ", but must be within ±", kMaxValue);
  }
  return result;
}

absl::StatusOr<Matrix> ReadCovarianceFactor(absl::string_view field, v1::Matrix covariance,
                                            int channels) {
  SpreadWeight(covariance, channels);
  LOOPWISE_ASSIGN_OR_RETURN(const Matrix matrix, ReadMatrix(field, covariance));
  return CovarianceFactor(field, matrix, channels);
}

void Spread(Doubles& values, int channels) {
  if (values.size() != 1) return;
  const double value = values[0];
  values.Resize(channels, value);
}

v1::Limits Spread(v1::Limits limits, int outputs, int inputs) {
  for (Doubles* values : {limits.mutable_u_min(), limits.mutable_u_max(), limits.mutable_du_max(),
                          limits.mutable_fallback()}) {
    Spread(*values, inputs);
  }
  Spread(*limits.mutable_y_min(), outputs);
  Spread(*limits.mutable_y_max(), outputs);
  return limits;
}

v1::Cost Spread(v1::Cost cost, int outputs, int inputs) {
  if (cost.has_q()) SpreadWeight(*cost.mutable_q(), outputs);
  if (cost.has_r()) SpreadWeight(*cost.mutable_r(), inputs);
  if (cost.has_s()) SpreadWeight(*cost.mutable_s(), inputs);
  Spread(*cost.mutable_width(), outputs);
  return cost;
}

absl::StatusOr<Cost> ReadCost(absl::string_view field, const v1::Cost& cost, int outputs,
                              int inputs) {
  absl::StatusOr<Cost> result = ToCost(Spread(cost, outputs, inputs));
  const absl::Status status = result.ok() ? Resolve(*result, outputs, inputs) : result.status();
  if (status.ok()) return result;
  return Invalid(field, ".", absl::StripPrefix(status.message(), "cost."));
}

}  // namespace loopwise::jobs
