// Matrix products on the vector instructions that simd.h chooses.
//
// They allocate nothing. At one instruction level their bits depend only on the values, the shapes
// and which operands are transposed, never on alignment. Shapes are the caller's to check.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

namespace loopwise {

// A borrowed matrix, whose element (i, j) is data[i·row_stride + j·column_stride]. Any Eigen
// matrix, vector, map, block or transpose converts to one, and a span converts to a column.
template <typename Element>
struct BasicMatrixView {
  Element* data;
  ptrdiff_t rows, columns, row_stride, column_stride;

  BasicMatrixView(Element* data, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t row_stride,
                  ptrdiff_t column_stride)
      : data(data),
        rows(rows),
        columns(columns),
        row_stride(row_stride),
        column_stride(column_stride) {}

  template <typename Dense>
    requires requires(Dense& dense) { dense.rowStride(); }
  BasicMatrixView(Dense&& dense)  // NOLINT(bugprone-forwarding-reference-overload): constrained
      : BasicMatrixView(dense.data(), dense.rows(), dense.cols(), dense.rowStride(),
                        dense.colStride()) {}

  template <typename Other>
    requires std::is_convertible_v<Other*, Element*>
  BasicMatrixView(std::span<Other> values)
      : BasicMatrixView(values.data(), std::ssize(values), 1, 1, std::ssize(values)) {}

  Element& operator()(ptrdiff_t i, ptrdiff_t j) const {
    return data[i * row_stride + j * column_stride];
  }
  BasicMatrixView Rows(ptrdiff_t first, ptrdiff_t count) const {
    return {data + first * row_stride, count, columns, row_stride, column_stride};
  }
  BasicMatrixView Transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

using MatrixView = BasicMatrixView<const double>;
using MutableMatrixView = BasicMatrixView<double>;

// C ← α·A·B + β·C, as in Multiply(A.transpose(), x, y). C has its size already, has adjacent
// elements along its columns or its rows, and overlaps neither A nor B. With β = 0 it is not read.
void Multiply(const MatrixView& A, const MatrixView& B, const MutableMatrixView& C,
              double alpha = 1, double beta = 0);

// aᵀb, for spans of one size.
double Dot(std::span<const double> a, std::span<const double> b);

}  // namespace loopwise
