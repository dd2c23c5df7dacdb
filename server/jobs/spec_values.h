// Reads the numbers of a spec. An error starts with the field at fault.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/control/cost.h"
#include "loopwise/v1/common.pb.h"
#include "server/factory/convert.h"

namespace loopwise::jobs {

// The name of the field that is set in the message's oneof `kind`, or else `otherwise`.
template <typename Message>
std::string KindName(const Message& message, const char* otherwise) {
  const auto* field = Message::descriptor()->FindFieldByNumber(message.kind_case());
  return field == nullptr ? otherwise : std::string(field->name());
}

absl::Status CheckRange(absl::string_view field, double value, double low, double high);

// One value per channel, from none (which means `by_default`), one, or that many.
absl::StatusOr<Vector> ReadChannels(absl::string_view field, const Doubles& values, int channels,
                                    double by_default, double low);
// A matrix that must be there, with values within kMaxValue.
absl::StatusOr<Matrix> ReadMatrix(absl::string_view field, const v1::Matrix& matrix);
// F, where the covariance is FFᵀ. One value stands for that multiple of the identity.
absl::StatusOr<Matrix> ReadCovarianceFactor(absl::string_view field, v1::Matrix covariance,
                                            int channels);

// These spell out the values that stand for every channel, as a session needs them.
void Spread(Doubles& values, int channels);
void SpreadWeight(v1::Matrix& weight, int size);
v1::Limits Spread(v1::Limits limits, int outputs, int inputs);
v1::Cost Spread(v1::Cost cost, int outputs, int inputs);

// The resolved cost. `field` is the cost's own name.
absl::StatusOr<Cost> ReadCost(absl::string_view field, const v1::Cost& cost, int outputs,
                              int inputs);

}  // namespace loopwise::jobs
