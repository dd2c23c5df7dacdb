// The sizes that fix every buffer of one `auto` controller.
#pragma once

namespace loopwise::adaptive {

inline constexpr int kHiddenDelay = 64;  // the most delay that is found beyond the declared one
inline constexpr int kLookahead = 48;    // steps of future reference that the law acts on

struct Sizes {
  Sizes(int output_count, int input_count, int declared_delay)
      : outputs(output_count),
        inputs(input_count),
        block(outputs + inputs),
        max_order(MaxOrder(block)),
        min_delay(declared_delay),
        max_delay(declared_delay + kHiddenDelay) {}

  static int MaxOrder(int block) {
    if (block <= 8) return block <= 2 ? 12 : block <= 4 ? 9 : 6;
    return block <= 16 ? 4 : block <= 40 ? 3 : 2;
  }

  int max_features() const { return max_order * block; }
  // The law's state: the features, then e, u and the correction ε (see motion.h).
  int max_states() const { return max_features() + block + outputs; }

  int outputs;
  int inputs;
  int block;  // the values in one sample: outputs, then inputs
  int max_order;
  int min_delay;
  int max_delay;
};

}  // namespace loopwise::adaptive
