// A forecast: row-major values with a row per step from the present one on. Its last row holds.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/math/matrix.h"

namespace loopwise {

class Table {
 public:
  // `values` has at least one row.
  Table(Values values, size_t columns) : values_(values), columns_(columns) {}
  // The table that a step gave, or else the one row of `standing`.
  Table(Values given, const Vector& standing)
      : Table(given.empty() ? AsValues(standing) : given, standing.size()) {}

  size_t rows() const { return values_.size() / columns_; }
  // The values `k` steps from now.
  Values Row(size_t k) const {
    return values_.subspan(std::min(k, rows() - 1) * columns_, columns_);
  }

 private:
  Values values_;
  size_t columns_;
};

}  // namespace loopwise
