// The body of the tracker's kernel. kernel.cc includes it once per instruction level, inside that
// level's namespace; see kernel.h.

#include "core/control/tracker/vectors-inl.h"

// `Single` takes elements one by one, `Inputs` runs down columns of m, and `Wide` down the others.
// `Sizes` holds the layout, l_. A constant one lets the compiler unroll every loop.
template <typename Sizes, int kStride, typename Single, typename Inputs, typename Wide>
class Step : Sizes {
 public:
  // It works on the array that starts `offset` into the frame, with `scratch` for that part of it.
  HWY_INLINE Step(const TrackerFrame& frame, ptrdiff_t offset, double* scratch)
      : Sizes(frame),
        data_{frame.data + offset},
        model_{frame.model + offset},
        scratch_{scratch},
        z_(frame.z.by_age()),
        records_(frame.records.by_age()),
        offset_(offset),
        depth_(frame.depth),
        adaptive_(frame.adaptive),
        truncated_(frame.truncated) {}

  using Element = typename Single::Vec;
  static constexpr int kOuterStride = kStride == 1 ? 1 : kTrackerLanes;
  using Given = Place<kOuterStride, const double>;
  using Action = Place<kOuterStride>;

  HWY_INLINE void Act(Given y, Given r, Given previous_u, Action u) const {
    Open(y, r, previous_u);
    Correlate();
    StartAction<kStride == 1 ? 2 : 4>(0);
    // The sums take at most half of the registers.
    constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;
    ApplyPolicy<std::min(4, kRegisters / 2 / Wide::kParts)>(0, u);
  }

  // The outputs that the present policy would have led to: baseline + Σ TⱼEⱼ.
  HWY_INLINE void Replay() const {
    // After a break, older steps had no bearing on this one.
    for (int j = depth_ + 1; HWY_UNLIKELY(j <= l_.rollout); ++j) Clear(Record(j) + l_.deviation);
    ReplayRows<6>(0);
    if (!adaptive_) return;
    Element size = Single::All(0);
    for (int i = 0; i < l_.outputs; ++i) {
      const Element output = Single::Load(Scratch(l_.output + i));
      size = hn::MulAdd(hn::Mul(Constant(l_.output_weight + i), output), output, size);
    }
    Single::Store(Scratch(l_.output_size), size);
  }

  // Y += Σ LⱼZⱼᵀ, left pending. Returns a bit per lane that is set if Y may be out of bounds.
  HWY_INLINE uint32_t Descend() const {
    Single::Store(Scratch(l_.step), StepSize());
    Put(l_.drift_steps, hn::Add(Get(l_.drift_steps), Single::All(1)));
    const Place L = Scratch(l_.update);  // before the step size
    Wide::Product(L, model_ + l_.descent, l_.descent_stride, l_.windows * l_.m_stride,
                  Scratch(l_.output), l_.outputs);
    for (int j = depth_ + 1; HWY_UNLIKELY(j <= l_.rollout); ++j) Clear(L + j * l_.m_stride);

    return DescendRows<kStride == 1 ? 1 : 2>(0);
  }

  // step_size, or if it adapts, step_size / (s·√(1 + k/100)); see policy.h.
  HWY_INLINE Element StepSize() const {
    if (!adaptive_) return Constant(l_.step_size);
    const Element faded = hn::Mul(Get(l_.energy), Single::All(1 - 1.0 / l_.windows));
    const Element newest = Single::Load(Record(0) + l_.gram);
    const Element energy = hn::Max(hn::Max(faded, newest), Single::All(1e-150));
    const Element total = hn::Add(Get(l_.total_energy), energy);
    const Element steps = hn::Add(Get(l_.steps), Single::All(1));
    Put(l_.energy, energy);
    Put(l_.total_energy, total);
    Put(l_.steps, steps);
    const Element s = hn::Max(energy, Single::Load(Scratch(l_.output_size)));
    const Element aged = hn::MulAdd(hn::Min(total, hn::Mul(steps, s)), Single::All(0.01), s);
    return hn::Div(Constant(l_.step_size), hn::Sqrt(hn::Mul(s, aged)));
  }

  HWY_INLINE void Settle() const {
    for (int j = 0; j <= l_.rollout; ++j) {
      for (int a = 0; a < l_.m; ++a) {
        const WideVec pending = Wide::Spread(Record(j) + (l_.pending + a));
        for (int t = 0; t < l_.memory; ++t) {
          const Place Y = PolicyRow(t, a);
          const Place z = Z(j + t);
          for (int d = 0; d < 2 * l_.n; d += Wide::kRows) {
            Wide::Store(Y + d, hn::MulAdd(pending, Wide::Load(z + d), Wide::Load(Y + d)));
          }
        }
      }
      Clear(Record(j) + l_.pending);
    }
  }

 private:
  using InputVec = typename Inputs::Vec;
  using WideVec = typename Wide::Vec;

  HWY_INLINE Place<kStride> Record(int age) const { return {records_[age] + offset_}; }
  HWY_INLINE Place<kStride> Z(int age) const { return {z_[age] + offset_}; }
  HWY_INLINE Place<kStride> Scratch(int offset) const { return scratch_ + (offset - l_.scratch); }
  HWY_INLINE Element Constant(int offset) const { return Single::Load(model_ + offset); }
  HWY_INLINE Place<kStride> PolicyRow(int age, int row) const {
    return data_ + (l_.policy + (ptrdiff_t{age} * l_.m + row) * l_.z_stride);
  }
  HWY_INLINE Element Get(int offset) const { return Single::Load(data_ + offset); }
  HWY_INLINE void Put(int offset, Element value) const { Single::Store(data_ + offset, value); }
  HWY_INLINE void Clear(Place<kStride> column) const {
    for (int a = 0; a < l_.m; a += Inputs::kRows) Inputs::Store(column + a, Inputs::All(0));
  }

  // Closes the last record with the input that was applied, and opens a new one.
  HWY_INLINE void Open(Given y, Given r, Given previous_u) const {
    const Place now = Record(0);
    const Place before = Record(1);
    for (int a = 0; a < l_.m; ++a) {
      const Element applied = hn::Sub(Single::Load(previous_u + a), Constant(l_.u0 + a));
      const Place deviation = before + (l_.deviation + a);
      Single::Store(before + (l_.x + l_.n + a), applied);
      Single::Store(deviation, hn::Sub(Single::Load(deviation), applied));
    }
    Wide::Product(Scratch(l_.predicted), model_ + l_.dynamics, l_.n_stride, l_.n, before + l_.x,
                  l_.n + l_.m);
    for (int i = 0; i < l_.n; ++i) {
      const Element origin = Get(l_.origin + i);
      const Element weight = Constant(l_.feature_weight + i);
      const Element reading = Single::Load(y + i);
      const Element reference = Single::Load(r + i);
      const Element x = hn::Sub(reading, origin);
      // Across a break the disturbance is unknown, and the last one is the best guess.
      const Element w = HWY_UNLIKELY(depth_ == 0)
                            ? Single::Load(Z(1) + i)
                            : hn::Mul(weight, hn::Sub(x, Single::Load(Scratch(l_.predicted + i))));
      Single::Store(now + (l_.x + i), x);
      Single::Store(Z(0) + i, w);
      Single::Store(Z(0) + (l_.n + i), hn::Mul(weight, hn::Sub(reference, origin)));
      Put(l_.baseline + i, hn::Sub(reading, reference));
    }
  }

  // The newest window's product with each of the last h + 1, as sums of products of records.
  HWY_INLINE void Correlate() const {
    for (int j = 0; j < l_.windows; j += Wide::kRows) {
      WideVec sum = Wide::All(0);
      for (int t = l_.memory - 1; t > 0; --t)
        sum = hn::Add(sum, Wide::Load(Record(t) + (l_.lag + j)));
      Wide::Store(Scratch(l_.older_lags + j), sum);
    }
    if (!l_.small) return CorrelateWide<std::max(1, 6 / Wide::kParts)>(0);
    for (int j = 0; j < l_.windows; ++j) NoteProduct(j, SmallProduct(Z(0), Z(j)));
  }

  HWY_INLINE void NoteProduct(int age, Element product) const {
    const Place now = Record(0);
    Single::Store(now + (l_.lag + age), product);
    Single::Store(now + (l_.gram + age),
                  hn::Add(product, Single::Load(Scratch(l_.older_lags + age))));
  }

  // The products with the records from `age` on, kCount at a time, so that their sums overlap.
  template <int kCount>
  HWY_INLINE void CorrelateWide(int age) const {
    for (; age + kCount <= l_.windows; age += kCount) {
      WideVec sum[kCount][Wide::kParts];
      for (int j = 0; j < kCount; ++j) {
        for (WideVec& part : sum[j]) part = Wide::All(0);
      }
      for (int first = 0; first < 2 * l_.n; first += Wide::kRows * Wide::kParts) {
        for (int part = 0; part < Wide::kParts; ++part) {
          const int d = first + part;
          if (part > 0 && d >= 2 * l_.n) break;
          const WideVec newest = Wide::Load(Z(0) + d);
          for (int j = 0; j < kCount; ++j) {
            sum[j][part] = hn::MulAdd(newest, Wide::Load(Z(age + j) + d), sum[j][part]);
          }
        }
      }
      for (int j = 0; j < kCount; ++j) NoteProduct(age + j, Wide::Total(sum[j]));
    }
    if constexpr (kCount > 1) CorrelateWide<(kCount > 2 ? kCount - 2 : 1)>(age);
  }

  HWY_INLINE Element SmallProduct(Place<kStride> a, Place<kStride> b) const {
    // The references come first, as they are ready first.
    int d = 2 * l_.n - 1;
    Element sum = hn::Mul(Single::Load(a + d), Single::Load(b + d));
    while (--d >= 0) sum = hn::MulAdd(Single::Load(a + d), Single::Load(b + d), sum);
    return sum;
  }

  // The action but for the settled part of Y, kCount vectors of inputs at a time.
  template <int kCount>
  HWY_INLINE void StartAction(int row) const {
    const Place now = Record(0);
    for (; row + (kCount - 1) * Inputs::kRows < l_.m; row += kCount * Inputs::kRows) {
      InputVec sum[kCount], other[kCount];
      for (int v = 0; v < kCount; ++v) sum[v] = other[v] = Inputs::All(0);
      Inputs::Accumulate(sum, model_ + (l_.feedback + row), l_.m_stride, now + l_.x, l_.n);
      for (int j = 1; j <= l_.rollout; ++j) {
        for (int v = 0; v < kCount; ++v) {
          Inputs::TakeTurns(sum[v], other[v]);
          sum[v] = hn::MulAdd(Inputs::Load(Record(j) + (l_.pending + row + v * Inputs::kRows)),
                              Inputs::Spread(now + (l_.gram + j)), sum[v]);
        }
      }
      for (int v = 0; v < kCount; ++v) {
        const Place own = now + (row + v * Inputs::kRows);
        Inputs::Store(own + l_.deviation, hn::Add(sum[v], other[v]));
        Inputs::Store(own + l_.pending, Inputs::All(0));
      }
    }
    if constexpr (kCount > 1) StartAction<kCount / 2>(row);
  }

  // Finishes the action, kCount rows at a time. The oldest pending update joins Y in the same pass
  // that multiplies Y by the newest window.
  template <int kCount>
  HWY_INLINE void ApplyPolicy(int row, Action u) const {
    for (; row + kCount <= l_.m; row += kCount) {
      WideVec oldest[kCount], sum[kCount][Wide::kParts];
      for (int a = 0; a < kCount; ++a) {
        oldest[a] = Wide::Spread(Record(l_.windows) + (l_.pending + row + a));
        for (WideVec& part : sum[a]) part = Wide::All(0);
      }
      for (int t = l_.memory - 1; t >= 0; --t) {
        const Place old_z = Z(l_.windows + t);
        const Place new_z = Z(t);
        for (int first = 0; first < 2 * l_.n; first += Wide::kRows * Wide::kParts) {
          for (int part = 0; part < Wide::kParts; ++part) {
            const int d = first + part;
            if (part > 0 && d >= 2 * l_.n) break;
            const WideVec leaving = Wide::Load(old_z + d);
            const WideVec newest = t == 0 ? Wide::LoadFresh(new_z + d) : Wide::Load(new_z + d);
            for (int a = 0; a < kCount; ++a) {
              const Place Y = PolicyRow(t, row + a) + d;
              const WideVec weights = hn::MulAdd(oldest[a], leaving, Wide::Load(Y));
              Wide::Store(Y, weights);
              sum[a][part] = hn::MulAdd(weights, newest, sum[a][part]);
            }
          }
        }
      }
      for (int a = 0; a < kCount; ++a) {
        const Place deviation = Record(0) + (l_.deviation + row + a);
        const Element from_u0 = hn::Add(Wide::Total(sum[a]), Single::Load(deviation));
        const Element action = hn::Add(Constant(l_.u0 + row + a), from_u0);
        Single::Store(deviation, from_u0);
        Single::Store(u + (row + a), action);
        Put(l_.baseline + l_.n + row + a, action);
        if (!l_.moves) continue;
        const Element before = Single::Load(Record(1) + (l_.x + l_.n + row + a));
        Put(l_.baseline + l_.n + l_.m + row + a, hn::Sub(from_u0, before));
      }
    }
    if constexpr (kCount > 1) ApplyPolicy<kCount - 1>(row, u);
  }

  // Replays kCount vectors of outputs at a time, taking last what is ready last.
  template <int kCount>
  HWY_INLINE void ReplayRows(int row) const {
    for (; row + (kCount - 1) * Wide::kRows < l_.outputs; row += kCount * Wide::kRows) {
      WideVec sum[kCount], other[kCount];
      for (int v = 0; v < kCount; ++v) sum[v] = other[v] = Wide::All(0);
      if (truncated_ && depth_ == l_.rollout) {
        Wide::Accumulate(sum, model_ + (l_.truncation + row), l_.output_stride,
                         Record(l_.rollout) + l_.x, l_.n);
      }
      for (int j = l_.rollout; j > 0; --j) {
        for (int v = 0; v < kCount; ++v) Wide::TakeTurns(sum[v], other[v]);
        const Place T = model_ + (l_.response + ptrdiff_t{j - 1} * l_.m * l_.output_stride + row);
        Wide::Accumulate(sum, T, l_.output_stride, Record(j) + l_.deviation, l_.m);
      }
      for (int v = 0; v < kCount; ++v) {
        const int at = row + v * Wide::kRows;
        const WideVec baseline = Wide::LoadFresh(data_ + (l_.baseline + at));
        Wide::Store(Scratch(l_.output + at), hn::Add(hn::Add(sum[v], other[v]), baseline));
      }
    }
    if constexpr (kCount > 1) ReplayRows<(kCount > 2 ? kCount - 2 : 1)>(row);
  }

  // The rest of Descend, kCount vectors of inputs at a time.
  template <int kCount>
  HWY_INLINE uint32_t DescendRows(int row) const {
    const InputVec step = Inputs::Spread(Scratch(l_.step));
    const InputVec steps = Inputs::Spread(data_ + l_.drift_steps);
    uint32_t unsafe = 0;
    for (; row + (kCount - 1) * Inputs::kRows < l_.m; row += kCount * Inputs::kRows) {
      InputVec moved[kCount], other[kCount];
      for (int v = 0; v < kCount; ++v) moved[v] = other[v] = Inputs::All(0);
      Revise<6>(0, row, step, moved, other);
      for (int v = 0; v < kCount; ++v) {
        const Place own = data_ + (row + v * Inputs::kRows);
        const InputVec drift =
            hn::MulAdd(hn::Add(moved[v], other[v]), step, Inputs::Load(own + l_.drift));
        Inputs::Store(own + l_.drift, drift);
        // By Cauchy and Schwarz, (Σ‖ΔY‖)² ≤ steps·Σ‖ΔY‖². NaN counts as unsafe.
        const auto safe = hn::Le(hn::Mul(steps, drift), Inputs::Load(own + l_.allowance));
        uint8_t bits[8] = {};
        hn::StoreMaskBits(typename Inputs::Tag(), hn::Not(safe), bits);
        unsafe |= bits[0];
      }
    }
    if constexpr (kCount > 1) unsafe |= DescendRows<kCount - 1>(row);
    return unsafe;
  }

  // Notes the update in the records from `age` on, kAges at a time: E moves by ΔY·Z, which the Gram
  // matrix gives without Y. Adds ‖ΔY‖² / step, by row, to two sums that take turns.
  template <int kAges, int kCount>
  HWY_INLINE void Revise(int age, int row, InputVec step, InputVec (&moved)[kCount],
                         InputVec (&other)[kCount]) const {
    const auto factor = [&](int j, int v) HWY_ATTR __attribute__((always_inline)) {
      return Inputs::Load(Scratch(l_.update + j * l_.m_stride + row + v * Inputs::kRows));
    };
    for (; age + kAges <= l_.windows; age += kAges) {
      Place<kStride> gram[kAges];
      InputVec change[kAges][kCount];
      for (int i = 0; i < kAges; ++i) {
        gram[i] = Record(age + i) + l_.gram;
        for (InputVec& sum : change[i]) sum = Inputs::All(0);
      }
      const auto add = [&](int i, int j, Place<kStride> product) HWY_ATTR
          __attribute__((always_inline)) {
            for (int v = 0; v < kCount; ++v) {
              change[i][v] = hn::MulAdd(factor(j, v), Inputs::Spread(product), change[i][v]);
            }
          };
      // The product of two windows is in the record of the newer.
      for (int j = 0; j < age; ++j) {
        for (int i = 0; i < kAges; ++i) add(i, j, Record(j) + (l_.gram + age + i - j));
      }
      for (int j = 0; j < kAges; ++j) {
        for (int i = 0; i < kAges; ++i) add(i, age + j, gram[std::min(i, j)] + std::abs(i - j));
      }
      for (int j = age + kAges; j < l_.windows; ++j) {
        for (int i = 0; i < kAges; ++i) add(i, j, gram[i] + (j - age - i));
      }
      for (int i = 0; i < kAges; ++i) {
        for (int v = 0; v < kCount; ++v) {
          const InputVec own = hn::Mul(step, factor(age + i, v));
          const Place record = gram[i] + (row + v * Inputs::kRows - l_.gram);
          const Place deviation = record + l_.deviation;
          const Place pending = record + l_.pending;
          Inputs::Store(deviation, hn::MulAdd(step, change[i][v], Inputs::Load(deviation)));
          Inputs::Store(pending, hn::Add(own, Inputs::Load(pending)));
          Inputs::TakeTurns(moved[v], other[v]);
          moved[v] = hn::MulAdd(own, change[i][v], moved[v]);
        }
      }
    }
    if constexpr (kAges > 1) {
      if (age < l_.windows) Revise<kAges == 5 ? 3 : kAges - 1>(age, row, step, moved, other);
    }
  }

  using Sizes::l_;
  const Place<kStride> data_, model_, scratch_;
  double* const* const z_;
  double* const* const records_;
  const ptrdiff_t offset_;
  const int depth_;
  const bool adaptive_, truncated_;
};
