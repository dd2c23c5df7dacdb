#include "core/control/auto/law.h"

#include "core/control/auto/motion.h"

namespace loopwise::adaptive {

Law::Law(const Sizes& sizes)
    : gain(static_cast<size_t>(sizes.inputs) * sizes.max_states()),
      taps(static_cast<size_t>(sizes.inputs) * kLookahead * sizes.outputs),
      curvature(sizes.inputs),
      error_weights(sizes.outputs),
      normals(static_cast<size_t>(MaxSpans(sizes) * sizes.inputs) * MaxSpans(sizes) *
              sizes.inputs) {}

void Law::Archive(StateArchive& archive, const Model& model) {
  const int m = model.sizes.inputs;
  archive.Reals("gain", MutableValues(gain).first(m * Motion(model).states));
  archive.Reals("taps", taps);
  archive.Reals("curvature", curvature);
  archive.Reals("error_weights", error_weights);
  archive.Integer("spans", spans, 1, MaxSpans(model.sizes));
  archive.Reals("normals", MutableValues(normals).first(spans * m * spans * m));
  archive.Real("lag", lag);
  archive.Real("amplification", amplification);
  archive.Real("noise_cost", noise_cost);
}

}  // namespace loopwise::adaptive
