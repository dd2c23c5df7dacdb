// Where each of the tracking policy's numbers lives, in one flat array. policy.h explains them.
//
// One tracker stores element i at data[i]. The w lanes of a vector store it at data[wi + lane], and
// the next w have an array of their own, so that a pass uses the whole of each cache line. Matrices
// other than Y go column by column, and are padded with zeros to whole vectors. Saved state follows
// this layout, so changing the state's part of it needs a new version of the exact section
// "policy".
#pragma once

#include <algorithm>

namespace loopwise {

struct TrackerLayout {
  int n = 0;           // states
  int m = 1;           // inputs
  int memory = 0;      // H
  int rollout = 0;     // h
  bool moves = false;  // whether the cost has a term in Δu

  // Small plants use narrower vectors.
  bool small = n <= 4 && m <= 4;
  int width = small ? 4 : 8;

  int windows = rollout + 1;
  int outputs = n + (moves ? 2 * m : m);  // of the replay: e, u and Δu
  int m_stride = m <= 2 ? m : RoundUp(m, m <= 4 ? 4 : 8);
  int z_stride = RoundUp(2 * n, width);
  int n_stride = RoundUp(n, width);
  int output_stride = RoundUp(outputs, width);
  int descent_stride = RoundUp(windows * m_stride, width);

  // A record holds one step. The offsets from here to `record_size` are from a record's start.
  int pending = 0;                     // Y still lacks pending·Zᵀ
  int deviation = pending + m_stride;  // E
  int x = deviation + m_stride;        // [x − origin; u − u0], as they really were
  int lag = x + n + m;                 // z·z₋ₗ for l = 0 … h
  int gram = lag + windows;            // Z·Z₋ₗ for l = 0 … h
  int record_size = RoundUp(gram + windows, std::min(m_stride, 8));

  // The state is dense, since a large fleet is bound by memory. It is a ring of the weighted
  // z = [ŵ; r], a shorter ring of records, and then
  int z_count = memory + rollout + 1;
  int record_count = std::max(memory, rollout + 2);
  int records = z_count * z_stride;
  int policy = RoundUp(records + record_count * record_size, width);  // Y: m rows like z, by age
  int drift = policy + memory * m * z_stride;  // per row, Σ‖ΔY‖² since the last projection
  int allowance = drift + m_stride;            // per row, the ‖Y − Y then‖² that is safe
  int drift_steps = allowance + m_stride;
  int energy = drift_steps + 1;  // the recent peak of ‖Z‖²
  int total_energy = energy + 1;
  int steps = total_energy + 1;
  int state_size = steps + 1;

  int origin = state_size;
  int baseline = origin + n;  // from Act to Learn: the outputs if E₁ … Eₕ were zero

  // What follows from the model and the cost.
  int model = baseline + output_stride;
  int step_size = model;
  int u0 = step_size + 1;
  int feature_weight = u0 + m;                           // ω
  int output_weight = feature_weight + n;                // the diagonal of W
  int dynamics = RoundUp(output_weight + outputs, 8);    // [A B]
  int feedback = dynamics + n_stride * (n + m);          // −K
  int response = RoundUp(feedback + m_stride * n, 8);    // [T₁ … Tₕ]
  int descent = response + output_stride * rollout * m;  // −2τ²TᵀW, a padded row block per age
  int truncation = descent + descent_stride * outputs;   // what x₋ₕ adds to the outputs, negated

  // Scratch.
  int scratch = truncation + output_stride * n;
  int output = scratch;
  int predicted = output + output_stride;
  int older_lags = predicted + n_stride;
  int update = older_lags + RoundUp(windows, width);
  int output_size = update + descent_stride;  // Σ Wᵢᵢ·outputᵢ²
  int step = output_size + 1;                 // η
  int size = step + 1;

  bool operator==(const TrackerLayout&) const = default;

  static constexpr int RoundUp(int count, int multiple) {
    return (count + multiple - 1) / multiple * multiple;
  }
};

}  // namespace loopwise
