// The functions that plants' equations spend most of their time in, on vector instructions.
//
// Each takes 1 or kLanes values, and is within 3 units in the last place. A result depends on its
// own argument and the instruction level alone. `out` does not overlap `in`.
#pragma once

namespace loopwise::sim {

void Sine(const double* in, int lanes, double* out);
void Cosine(const double* in, int lanes, double* out);
void Exp(const double* in, int lanes, double* out);

}  // namespace loopwise::sim
