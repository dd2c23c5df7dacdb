// The body of the tracker's kernel. kernel.cc includes it once per instruction level, inside that
// level's namespace; see kernel.h.

namespace hn = hwy::HWY_NAMESPACE;

// A place in a tracker's array, whose elements are kStride doubles apart.
template <int kStride, typename Double = double>
struct Place {
  Double* at;
  HWY_INLINE Place operator+(ptrdiff_t elements) const { return {at + elements * kStride}; }
  HWY_INLINE Place Segment(int /*index*/) const { return *this; }
};

// One field of every record, by age.
template <int kStride>
struct Field {
  Place<kStride> first;
  const int* ring;
  HWY_INLINE Place<kStride> operator[](int age) const { return first + ring[age]; }
  HWY_INLINE Place<kStride> Segment(int age) const { return (*this)[age]; }
};

// Vectors of kWidth doubles: neighbouring rows if kStride is 1, else one row in several lanes.
template <int kWidth, int kStride>
struct Vectors {
  using Tag = hn::FixedTag<double, kWidth>;
  using Vec = hn::Vec<Tag>;
  static constexpr int kRows = kStride == 1 ? kWidth : 1;

  static HWY_INLINE Vec All(double value) { return hn::Set(Tag(), value); }
  template <typename Double>
  static HWY_INLINE Vec Load(Place<kStride, Double> place) {
    return hn::LoadU(Tag(), place.at);
  }
  static HWY_INLINE void Store(Place<kStride> place, Vec value) {
    hn::StoreU(value, Tag(), place.at);
  }
  // One element, for every row.
  static HWY_INLINE Vec Spread(Place<kStride> place) {
    return kStride == 1 ? All(*place.at) : Load(place);
  }

  // sum += M·x, for kCount vectors of rows.
  template <int kCount>
  static HWY_INLINE void Accumulate(Vec (&sum)[kCount], Place<kStride> M, int stride,
                                    Place<kStride> x, int columns) {
    for (int j = 0; j < columns; ++j) {
      const Vec factor = Spread(x + j);
      for (int v = 0; v < kCount; ++v) {
        sum[v] = hn::MulAdd(Load(M + (ptrdiff_t{j} * stride + v * kRows)), factor, sum[v]);
      }
    }
  }

  // out = Σ Mₛ·xₛ over segments s of `columns` each. Alternate segments go to two sums, which
  // halves the wait for each multiply-add.
  template <int kCount = 4, typename Source>
  static HWY_INLINE void Product(Place<kStride> out, Place<kStride> M, int stride, int rows,
                                 Source x, int columns, int segments = 1) {
    int row = 0;
    for (; row + (kCount - 1) * kRows < rows; row += kCount * kRows) {
      Vec sum[kCount], other[kCount];
      for (int v = 0; v < kCount; ++v) sum[v] = other[v] = All(0);
      for (int s = 0; s < segments; ++s) {
        for (int v = 0; v < kCount; ++v) Swap(sum[v], other[v]);
        Accumulate(sum, M + (ptrdiff_t{s} * columns * stride + row), stride, x.Segment(s), columns);
      }
      for (int v = 0; v < kCount; ++v) {
        Store(out + (row + v * kRows), segments == 1 ? sum[v] : hn::Add(sum[v], other[v]));
      }
    }
    if constexpr (kCount > 1) {
      Product<kCount / 2>(out + row, M + row, stride, rows - row, x, columns, segments);
    }
  }

  static HWY_INLINE void Swap(Vec& a, Vec& b) {
    const Vec old = a;
    a = b;
    b = old;
  }
};

// `Single` takes elements one by one, `Inputs` runs down columns of m, and `Wide` down the others.
// A constant `layout` lets the compiler unroll every loop.
template <int kStride, typename Single, typename Inputs, typename Wide>
class Step {
 public:
  HWY_INLINE Step(const TrackerLayout& layout, const TrackerFrame& frame, int lane)
      : l_(layout),
        data_{frame.data + lane},
        ring_(frame.ring + frame.newest),
        depth_(frame.depth),
        adaptive_(frame.adaptive),
        truncated_(frame.truncated) {}

  using Given = Place<kStride, const double>;

  HWY_INLINE void Act(Given y, Given r, Given previous_u, Place<kStride> u) const {
    Record(y, r, previous_u);
    Correlate();
    const Field pending = Records(l_.pending);
    const Field z = Records(l_.z);
    const Place gram = Records(l_.gram)[0] + l_.rollout;
    for (int a = 0; a < l_.m; a += Inputs::kRows) {
      // The oldest pending update joins Y in the same pass that multiplies Y by the newest window.
      const InputVec oldest = Inputs::Load(pending[l_.windows] + a);
      InputVec sum[2] = {Inputs::All(0), Inputs::All(0)};
      InputVec other[2] = {sum[0], sum[0]};
      Place Y = data_ + (l_.policy + a);
      for (int t = l_.memory - 1; t >= 0; --t) {
        const Place leaving = z[l_.windows + t];
        const Place newest = z[t];
        for (int d = 0; d < 2 * l_.n; d += 2) {
          for (int i = 0; i < 2; ++i, Y = Y + l_.m_stride) {
            const InputVec column =
                hn::MulAdd(oldest, Inputs::Spread(leaving + (d + i)), Inputs::Load(Y));
            Inputs::Store(Y, column);
            sum[i] = hn::MulAdd(column, Inputs::Spread(newest + (d + i)), sum[i]);
          }
        }
        for (int i = 0; i < 2; ++i) Inputs::Swap(sum[i], other[i]);
      }
      InputVec rest[1] = {Inputs::All(0)};
      Inputs::Accumulate(rest, data_ + (l_.feedback + a), l_.m_stride, Records(l_.x)[0], l_.n);
      for (int j = 1; j <= l_.rollout; ++j) {
        rest[0] = hn::MulAdd(Inputs::Load(pending[j] + a), Inputs::Spread(gram + j), rest[0]);
      }
      const InputVec settled = hn::Add(hn::Add(sum[0], sum[1]), hn::Add(other[0], other[1]));
      Inputs::Store(Records(l_.deviation)[0] + a, hn::Add(settled, rest[0]));
      Inputs::Store(pending[0] + a, Inputs::All(0));
    }
    for (int a = 0; a < l_.m; ++a) {
      Single::Store(u + a, hn::Add(Get(l_.u0 + a), Single::Load(Records(l_.deviation)[0] + a)));
    }
  }

  // The outputs that the present policy would have led to: baseline + Σ TⱼEⱼ.
  HWY_INLINE void Replay() const {
    // After a break, older steps had no bearing on this one.
    for (int j = depth_ + 1; j <= l_.rollout; ++j) Clear(Records(l_.deviation)[j]);
    Wide::Product(data_ + l_.output, data_ + l_.response, l_.output_stride, l_.outputs,
                  Records(l_.deviation), l_.m, l_.windows);
    if (truncated_ && depth_ == l_.rollout) {
      for (int i = 0; i < l_.outputs; i += Wide::kRows) {
        typename Wide::Vec sum[1] = {Wide::Load(data_ + (l_.output + i))};
        Wide::Accumulate(sum, data_ + (l_.truncation + i), l_.output_stride,
                         Records(l_.x)[l_.rollout], l_.n);
        Wide::Store(data_ + (l_.output + i), sum[0]);
      }
    }
    for (int i = 0; i < l_.outputs; ++i) {
      Put(l_.output + i, hn::Add(Get(l_.output + i), Get(l_.baseline + i)));
    }
    if (!adaptive_) return;
    Element size = Single::All(0);
    for (int i = 0; i < l_.outputs; ++i) {
      const Element output = Get(l_.output + i);
      size = hn::MulAdd(hn::Mul(Get(l_.output_weight + i), output), output, size);
    }
    Put(l_.output_size, size);
  }

  // Y += Σ LⱼZⱼᵀ, left pending. Returns a bit per lane that is set if Y may be out of bounds.
  HWY_INLINE uint32_t Descend() const {
    Put(l_.step, adaptive_ ? AdaptedStepSize() : Get(l_.step_size));
    Put(l_.drift_steps, hn::Add(Get(l_.drift_steps), Single::All(1)));
    const Place L = data_ + l_.update;  // before the step size
    Wide::Product(L, data_ + l_.descent, l_.descent_stride, l_.windows * l_.m_stride,
                  data_ + l_.output, l_.outputs);
    for (int j = depth_ + 1; j <= l_.rollout; ++j) Clear(L + j * l_.m_stride);

    const InputVec step = Inputs::Spread(data_ + l_.step);
    const InputVec steps = Inputs::Spread(data_ + l_.drift_steps);
    uint32_t unsafe = 0;
    for (int a = 0; a < l_.m; a += Inputs::kRows) {
      InputVec moved = Inputs::All(0);
      int age = 0;
      for (; age + 3 <= l_.windows; age += 3) Revise<3>(age, a, step, moved);
      for (; age < l_.windows; ++age) Revise<1>(age, a, step, moved);
      const InputVec drift = hn::MulAdd(moved, step, Inputs::Load(data_ + (l_.drift + a)));
      Inputs::Store(data_ + (l_.drift + a), drift);
      // By Cauchy and Schwarz, (Σ‖ΔY‖)² ≤ steps·Σ‖ΔY‖². NaN counts as unsafe.
      const auto safe = hn::Le(hn::Mul(steps, drift), Inputs::Load(data_ + (l_.allowance + a)));
      uint8_t bits[8] = {};
      hn::StoreMaskBits(typename Inputs::Tag(), hn::Not(safe), bits);
      unsafe |= bits[0];
    }
    return unsafe;
  }

  HWY_INLINE void Settle() const {
    for (int j = 0; j <= l_.rollout; ++j) {
      const Place pending = Records(l_.pending)[j];
      for (int a = 0; a < l_.m; a += Inputs::kRows) {
        const InputVec factor = Inputs::Load(pending + a);
        Place Y = data_ + (l_.policy + a);
        for (int t = l_.memory - 1; t >= 0; --t) {
          const Place z = Records(l_.z)[j + t];
          for (int d = 0; d < 2 * l_.n; ++d, Y = Y + l_.m_stride) {
            Inputs::Store(Y, hn::MulAdd(factor, Inputs::Spread(z + d), Inputs::Load(Y)));
          }
        }
      }
      Clear(pending);
    }
  }

 private:
  using Element = typename Single::Vec;
  using InputVec = typename Inputs::Vec;

  HWY_INLINE Field<kStride> Records(int field) const { return {data_ + field, ring_}; }
  HWY_INLINE Element Get(int offset) const { return Single::Load(data_ + offset); }
  HWY_INLINE void Put(int offset, Element value) const { Single::Store(data_ + offset, value); }
  HWY_INLINE void Clear(Place<kStride> column) const {
    for (int a = 0; a < l_.m; a += Inputs::kRows) Inputs::Store(column + a, Inputs::All(0));
  }

  // Closes the last record with the input that was applied, and opens a new one.
  HWY_INLINE void Record(Given y, Given r, Given previous_u) const {
    const Place now = Records(0)[0];
    const Place before = Records(0)[1];
    for (int a = 0; a < l_.m; ++a) {
      const Element applied = hn::Sub(Single::Load(previous_u + a), Get(l_.u0 + a));
      const Place deviation = before + (l_.deviation + a);
      Single::Store(before + (l_.x + l_.n + a), applied);
      Single::Store(deviation, hn::Sub(Single::Load(deviation), applied));
      if (l_.moves) Put(l_.baseline + l_.n + l_.m + a, hn::Neg(applied));
    }
    Wide::Product(data_ + l_.predicted, data_ + l_.dynamics, l_.n_stride, l_.n, before + l_.x,
                  l_.n + l_.m);
    for (int i = 0; i < l_.n; ++i) {
      const Element origin = Get(l_.origin + i);
      const Element weight = Get(l_.feature_weight + i);
      const Element reading = Single::Load(y + i);
      const Element reference = Single::Load(r + i);
      const Element x = hn::Sub(reading, origin);
      // Across a break the disturbance is unknown, and the last one is the best guess.
      const Element w = depth_ == 0 ? Single::Load(before + (l_.z + i))
                                    : hn::Mul(weight, hn::Sub(x, Get(l_.predicted + i)));
      Single::Store(now + (l_.x + i), x);
      Single::Store(now + (l_.z + i), w);
      Single::Store(now + (l_.z + l_.n + i), hn::Mul(weight, hn::Sub(reference, origin)));
      Put(l_.baseline + i, hn::Sub(reading, reference));
    }
  }

  // The newest window's product with each of the last h + 1, as sums of products of records.
  HWY_INLINE void Correlate() const {
    const Field lag = Records(l_.lag);
    for (int j = 0; j < l_.windows; j += Wide::kRows) {
      typename Wide::Vec sum = Wide::All(0);
      for (int t = l_.memory - 1; t > 0; --t) sum = hn::Add(sum, Wide::Load(lag[t] + j));
      Wide::Store(data_ + (l_.older_lags + j), sum);
    }
    const Place now = Records(0)[0];
    for (int j = 0; j < l_.windows; ++j) {
      const Place then = Records(0)[j];
      const Element product = RecordProduct(now + l_.z, then + l_.z);
      const Element gram = hn::Add(product, Get(l_.older_lags + j));
      Single::Store(now + (l_.lag + j), product);
      Single::Store(now + (l_.gram + l_.rollout + j), gram);
      Single::Store(then + (l_.gram + l_.rollout - j), gram);
    }
  }

  HWY_INLINE Element RecordProduct(Place<kStride> a, Place<kStride> b) const {
    if (kStride == 1 && !l_.small) {
      typename Wide::Vec sum = hn::Mul(Wide::Load(a), Wide::Load(b));
      for (int d = Wide::kRows; d < 2 * l_.n; d += Wide::kRows) {
        sum = hn::MulAdd(Wide::Load(a + d), Wide::Load(b + d), sum);
      }
      return Single::All(hn::GetLane(hn::SumOfLanes(typename Wide::Tag(), sum)));
    }
    // The references come first, as they are ready first.
    int d = 2 * l_.n - 1;
    Element sum = hn::Mul(Single::Load(a + d), Single::Load(b + d));
    while (--d >= 0) sum = hn::MulAdd(Single::Load(a + d), Single::Load(b + d), sum);
    return sum;
  }

  // step_size / (s·√(1 + k/100)); see policy.h.
  HWY_INLINE Element AdaptedStepSize() const {
    const Element faded = hn::Mul(Get(l_.energy), Single::All(1 - 0.5 / l_.windows));
    const Element newest = Single::Load(Records(l_.gram)[0] + l_.rollout);
    const Element energy = hn::Max(hn::Max(faded, newest), Single::All(1e-150));
    const Element total = hn::Add(Get(l_.total_energy), energy);
    const Element steps = hn::Add(Get(l_.steps), Single::All(1));
    Put(l_.energy, energy);
    Put(l_.total_energy, total);
    Put(l_.steps, steps);
    const Element s = hn::Max(energy, Get(l_.output_size));
    const Element aged = hn::MulAdd(hn::Min(total, hn::Mul(steps, s)), Single::All(0.01), s);
    return hn::Div(Get(l_.step_size), hn::Sqrt(hn::Mul(s, aged)));
  }

  // Notes the update in kAges records: E moves by ΔY·Z, which the Gram matrix gives without Y.
  template <int kAges>
  HWY_INLINE void Revise(int age, int row, InputVec step, InputVec& moved) const {
    const Place L = data_ + (l_.update + row);
    Place<kStride> record[kAges];
    InputVec change[kAges];
    for (int i = 0; i < kAges; ++i) {
      record[i] = Records(0)[age + i];
      change[i] = Inputs::All(0);
    }
    for (int j = 0; j < l_.windows; ++j) {
      const InputVec factor = Inputs::Load(L + j * l_.m_stride);
      for (int i = 0; i < kAges; ++i) {
        const Place gram = record[i] + (l_.gram + l_.rollout - age - i);
        change[i] = hn::MulAdd(factor, Inputs::Spread(gram + j), change[i]);
      }
    }
    for (int i = 0; i < kAges; ++i) {
      const InputVec own = hn::Mul(step, Inputs::Load(L + (age + i) * l_.m_stride));
      const Place deviation = record[i] + (l_.deviation + row);
      const Place pending = record[i] + (l_.pending + row);
      Inputs::Store(deviation, hn::MulAdd(step, change[i], Inputs::Load(deviation)));
      Inputs::Store(pending, hn::Add(own, Inputs::Load(pending)));
      moved = hn::MulAdd(own, change[i], moved);
    }
  }

  const TrackerLayout& l_;
  const Place<kStride> data_;
  const int* const ring_;
  const int depth_;
  const bool adaptive_, truncated_;
};
