// The vector operations that the tracker's kernel is written in; see kernel-inl.h.

namespace hn = hwy::HWY_NAMESPACE;

// A place in a tracker's array, whose elements are kStride doubles apart.
template <int kStride, typename Double = double>
struct Place {
  Double* at;
  HWY_INLINE Place operator+(ptrdiff_t elements) const { return {at + elements * kStride}; }
};

// Vectors of kDoubles: neighbouring rows if kStride is 1, else one row in several lanes.
// kOwnWidth is the width that one tracker would use, which lanes must imitate in their sums.
template <int kDoubles, int kStride, int kOwnWidth = kDoubles>
struct Vectors {
  using Tag = hn::FixedTag<double, kDoubles>;
  using Vec = hn::Vec<Tag>;
  static constexpr int kRows = kStride == 1 ? kDoubles : 1;
  // A dot product is summed in interleaved parts, one per row of a tracker's own vector. This
  // many vectors hold them.
  static constexpr int kParts = kStride == 1 ? 1 : std::min(kDoubles, kOwnWidth);

  static HWY_INLINE Vec All(double value) { return hn::Set(Tag(), value); }
  template <int kAnyStride, typename Double>
  static HWY_INLINE Vec Load(Place<kAnyStride, Double> place) {
    return hn::LoadU(Tag(), place.at);
  }
  template <int kAnyStride>
  static HWY_INLINE void Store(Place<kAnyStride> place, Vec value) {
    hn::StoreU(value, Tag(), place.at);
  }
  // One element, for every row.
  static HWY_INLINE Vec Spread(Place<kStride> place) {
    return kStride == 1 ? All(*place.at) : Load(place);
  }

  // Load, for elements that were only just stored one by one. A processor forwards a store only to
  // a load that is no wider, and otherwise waits.
  static HWY_INLINE Vec LoadFresh(Place<kStride> place) {
    if constexpr (kRows == 2 || kRows == 4) {
      using Half = Vectors<kDoubles / 2, 1>;
      return Combine(Tag(), Half::LoadFresh(place + kRows / 2), Half::LoadFresh(place));
    } else {
      return Load(place);
    }
  }

  // The sum of a dot product's parts, as one element. Both forms add the upper half to the lower
  // until one is left, whereas the order of hn::SumOfLanes depends on Highway's release.
  static HWY_INLINE auto Total(const Vec (&parts)[kParts]) {
    if constexpr (kRows > 1) {
      using Half = Vectors<kDoubles / 2, 1>;
      const typename Half::Tag half;
      const typename Half::Vec folded[] = {
          hn::Add(LowerHalf(half, parts[0]), UpperHalf(half, parts[0]))};
      return Half::Total(folded);
    } else {
      Vec sum[kParts];
      for (int part = 0; part < kParts; ++part) sum[part] = parts[part];
      for (int half = kParts / 2; half > 0; half /= 2) {
        for (int part = 0; part < half; ++part) sum[part] = hn::Add(sum[part], sum[part + half]);
      }
      return sum[0];
    }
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

  // out = M·x.
  template <int kCount = 6>
  static HWY_INLINE void Product(Place<kStride> out, Place<kStride> M, int stride, int rows,
                                 Place<kStride> x, int columns) {
    int row = 0;
    for (; row + (kCount - 1) * kRows < rows; row += kCount * kRows) {
      Vec sum[kCount];
      for (int v = 0; v < kCount; ++v) sum[v] = All(0);
      Accumulate(sum, M + row, stride, x, columns);
      for (int v = 0; v < kCount; ++v) Store(out + (row + v * kRows), sum[v]);
    }
    if constexpr (kCount > 1) {
      if (row < rows) Product<kCount - 1>(out + row, M + row, stride, rows - row, x, columns);
    }
  }

  // Two sums that take turns wait half as long for each multiply-add as one does.
  static HWY_INLINE void TakeTurns(Vec& a, Vec& b) {
    const Vec old = a;
    a = b;
    b = old;
  }
};
