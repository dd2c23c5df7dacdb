// Turns the record into rows with independent noise, for one structure of model.h.
//
// What θf leaves of a row's step is taken to be
//
//   load + curvature · remoteness · bend + noise.
//
// The load wanders and jumps, as its kind says. The bend is the plant's nonlinearity. It grows with
// the square of the distance from the operating point, and takes a new value as the plant moves. So
// far rows say less, a calm at a far point says nothing about the slope here, and every visit to
// this point counts in full. With locality 0 there is no bend.
//
// One Kalman filter on (load, bend) whitens every column alike.
#pragma once

#include "core/control/auto/model.h"
#include "core/control/auto/record.h"

namespace loopwise::adaptive {

// A column (Δy, f) for each row of the record, summed since the last row that was not held.
Matrix Regressors(const Record& record, const Structure& structure);

// What is known of each row of the record, whatever the structure.
struct RowFacts {
  // With no operating point.
  explicit RowFacts(const Record& record);
  // Around the readings `centre`.
  RowFacts(const Record& record, const Vector& centre, int delay);

  Vector weights;      // one over the variance of its noise, or 0 to leave it out
  Vector remoteness;   // at most 1
  Vector persistence;  // the bend's correlation with that of the row before
};

// What a fit needs of some whitened rows.
struct Scatter {
  Scatter operator+(const Scatter& other) const {
    return {gram + other.gram, rows + other.rows, log_spread + other.log_spread};
  }

  Matrix gram;  // Σ (Δy, f)(Δy, f)ᵀ
  double rows = 0;
  double log_spread = 0;  // Σ log of the factor by which whitening shrank a row's variance
};

struct Regression {
  Regression(const Record& record, const Matrix& regressors, const Structure& choice,
             const RowFacts& facts);

  Structure structure;
  Matrix rows;  // whitened; zero where nothing is learned
  Scatter scatter;
  Vector level;  // the filter's last estimate of the load's part in each column
};

}  // namespace loopwise::adaptive
