// Covariances that users give.
#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/math/matrix.h"

namespace loopwise {

// F with FFᵀ = `covariance`, which must be size × size, symmetric and positive semidefinite. An
// error starts with `field`.
absl::StatusOr<Matrix> CovarianceFactor(absl::string_view field, const Matrix& covariance,
                                        Eigen::Index size);

}  // namespace loopwise
