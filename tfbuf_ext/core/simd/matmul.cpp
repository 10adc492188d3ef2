// A blocked matrix product.
//
// A panel of the right, two vectors wide, stays in the first-level cache while the rows of the
// left pass over it six at a time. Either side is packed only if it must be or if that pays.
// Packing also widens T to the accumulator A, and spells out complex numbers as real ones.
#include "core/simd/matmul.h"

#include "core/simd/fold.h"
#include "tfbuf/tf_datatype.h"

namespace TFBUF_TARGET {
namespace {

constexpr int64_t kDepthBlock = 256;
// A little more than the block, so that packed rows fall in different cache sets.
constexpr int64_t kPackedPitch = kDepthBlock + 16;
constexpr int64_t kNearBytes = 16384;

// Some rows of the left times one panel, in accumulators.
struct Strip {
  const char* left;
  int64_t left_row_step, left_depth_step;
  const char* panel;
  int64_t panel_step;
  char* target;
  int64_t target_step;
  int64_t rows, depth, columns;
  bool accumulate;
};

template <class V>
TFBUF_INLINE void put(char* target, V sum, bool accumulate) {
  store<V>(target, accumulate ? load<V>(target) + sum : sum);
}

// For a panel that is wider than the columns that remain.
template <class A>
__attribute__((noinline)) void store_edge(const Strip& strip, char* target, const char* sums,
                                          int64_t rows, int64_t pitch) {
  using V = Vec<A, 16 / sizeof(A)>;
  const int64_t end = strip.columns * sizeof(A), step = strip.target_step;
  const bool accumulate = strip.accumulate;
  for (int64_t row = 0; row < rows; ++row, target += step, sums += pitch) {
    int64_t at = 0;
    for (; at + 16 <= end; at += 16) put(target + at, load<V>(sums + at), accumulate);
    for (; at < end; at += sizeof(A)) put(target + at, load<A>(sums + at), accumulate);
  }
}

template <class V, int kVectors, int kRows>
TFBUF_INLINE void multiply_rows(const Strip& strip, int64_t first) {
  using A = Element<V>;
  const int64_t row_step = strip.left_row_step, depth_step = strip.left_depth_step;
  const int64_t panel_step = strip.panel_step, target_step = strip.target_step;
  const char* left = strip.left + first * row_step;
  const char* panel = strip.panel;
  char* target = strip.target + first * target_step;
  V sums[kRows][kVectors] = {};
  int64_t depth = strip.depth;
  do {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      V factor = splat<V>(load<A>(left + row * row_step));
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) {
        sums[row][v] = mul_add(factor, load<V>(panel + v * sizeof(V)), sums[row][v]);
      }
    }
    left += depth_step;
    panel += panel_step;
  } while (--depth > 0);

  V edge[kRows][kVectors];
  const bool whole = strip.columns == kVectors * kWidth<V>;
  const bool add = whole && strip.accumulate;
  char* out = whole ? target : reinterpret_cast<char*>(edge);
  const int64_t out_step = whole ? target_step : sizeof edge[0];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      put(out + row * out_step + v * sizeof(V), sums[row][v], add);
    }
  }
  if (!whole) store_edge<A>(strip, target, out, kRows, out_step);
}

template <class V, int kVectors>
__attribute__((noinline)) void multiply_strip(const Strip& strip) {
  int64_t row = 0;
  if constexpr (std::is_floating_point_v<Element<V>>) {
    // Eight rows go faster as four and four.
    for (; strip.rows - row >= 6 && strip.rows - row != 8; row += 6) {
      multiply_rows<V, kVectors, 6>(strip, row);
    }
  }
  for (; strip.rows - row >= 4; row += 4) multiply_rows<V, kVectors, 4>(strip, row);
  if constexpr (std::is_floating_point_v<Element<V>>) {
    for (; strip.rows - row >= 2; row += 2) multiply_rows<V, kVectors, 2>(strip, row);
  }
  for (; row < strip.rows; ++row) multiply_rows<V, kVectors, 1>(strip, row);
}

// A square of 16 bytes a side, which every target shuffles quickly.
template <class A>
TFBUF_INLINE void transpose_square(const char* source, int64_t step, A* target, int64_t pitch) {
  using V = Vec<A, 16 / sizeof(A)>;
  V a = load<V>(source), b = load<V>(source + step);
  if constexpr (kWidth<V> == 2) {
    store(target, V{a[0], b[0]});
    store(target + pitch, V{a[1], b[1]});
  } else {
    V c = load<V>(source + 2 * step), d = load<V>(source + 3 * step);
    V ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    V ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    V cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
    V cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    store(target, __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5));
    store(target + pitch, __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7));
    store(target + 2 * pitch, __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5));
    store(target + 3 * pitch, __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7));
  }
}

// Copies real elements into rows that are `pitch` apart.
template <class T, class A>
__attribute__((noinline)) void pack(const Matrix source, int64_t rows, int64_t columns, A* target,
                                    int64_t pitch) {
  int64_t done_rows = 0, done_columns = 0;
  if (source.column_step == sizeof(T)) {
    done_rows = rows;
    done_columns = columns & -kLanes<A>;
    for (int64_t row = 0; row < rows; ++row) {
      const char* from = source.data + row * source.row_step;
      for (int64_t column = 0; column < done_columns; column += kLanes<A>) {
        Vec<A> lanes = read<T, Vec<A>>(from + column * sizeof(T));
        __asm__("" : : : "memory");  // Or the loop becomes a call to memcpy, slow for so little.
        store(target + row * pitch + column, lanes);
      }
    }
  } else if (std::is_same_v<T, A> && source.row_step == sizeof(T)) {
    constexpr int64_t kSide = 16 / sizeof(A);
    done_rows = rows & -kSide;
    done_columns = columns & -kSide;
    for (int64_t column = 0; column < done_columns; column += kSide) {
      for (int64_t row = 0; row < done_rows; row += kSide) {
        transpose_square(source.data + row * sizeof(T) + column * source.column_step,
                         source.column_step, target + row * pitch + column, pitch);
      }
    }
  }
  for (int64_t row = done_columns == columns ? done_rows : 0; row < rows; ++row) {
    const char* from = source.data + row * source.row_step;
    for (int64_t column = row < done_rows ? done_columns : 0; column < columns; ++column) {
      target[row * pitch + column] = read<T, A>(from + column * source.column_step);
    }
  }
}

// On the left, a + bi becomes (a, b). On the right it becomes the rows (a, b) and (-b, a).
template <class A, bool kRight>
void pack_complex(const Matrix source, int64_t rows, int64_t columns, A* target, int64_t pitch) {
  for (int64_t row = 0; row < rows; row += kRight ? 2 : 1) {
    const char* from = source.data + (kRight ? row / 2 : row) * source.row_step;
    for (int64_t column = 0; column < columns; column += 2, from += source.column_step) {
      Complex<A> value = load<Complex<A>>(from);
      if (source.conjugate) value.im = -value.im;
      store(target + row * pitch + column, value);
      if (kRight) store(target + (row + 1) * pitch + column, Complex<A>{-value.im, value.re});
    }
  }
}

template <class T, class A>
struct Blocked {
  static constexpr bool kNative = std::is_same_v<T, A>;
  static constexpr bool kNarrow = sizeof(T) < sizeof(A);
  static constexpr int64_t kParts = kIsComplex<T> ? 2 : 1;
  static constexpr int64_t kSize = sizeof(A), kPanel = 2 * kLanes<A>, kShort = 16 / kSize;

  // Rows that are read in place are read again for each panel, so they must be close together.
  static TFBUF_INLINE bool packs_left(const Product& tile) {
    if (!kNative) return true;
    if (tile.columns <= kPanel) return false;
    int64_t row_span = magnitude(tile.left.column_step) * least(tile.depth, kDepthBlock);
    if (row_span > kNearBytes) return true;
    return tile.columns > 8 * kPanel && tile.rows > 32 && tile.left.row_step % 2048 == 0;
  }

  static TFBUF_INLINE size_t packed_size(const Product& tile) {
    return packs_left(tile) ? tile.rows * kPackedPitch * kSize : 0;
  }

  static size_t scratch_size(const Product* tile) {
    return packed_size(*tile) + (kNarrow ? tile->rows * tile->columns * kSize : 0);
  }

  // `row` and `column` count accumulators, as do the sizes.
  template <bool kRight>
  static TFBUF_INLINE void pack_block(Matrix source, int64_t row, int64_t column, int64_t rows,
                                      int64_t columns, A* target, int64_t pitch) {
    source.data += row / (kRight ? kParts : 1) * source.row_step;
    source.data += column / kParts * source.column_step;
    if constexpr (kIsComplex<T>) pack_complex<A, kRight>(source, rows, columns, target, pitch);
    else pack<T, A>(source, rows, columns, target, pitch);
  }

  static TFBUF_INLINE void multiply_panel(const Matrix& right, int64_t start, int64_t column,
                                          Strip& strip, A* packed) {
    int64_t width = strip.columns > kShort ? kLanes<A> : kShort;
    if (strip.columns > kLanes<A>) width = kPanel;
    bool near = strip.rows <= 6 || magnitude(right.row_step) * strip.depth <= kNearBytes;
    if (kNative && right.column_step == kSize && strip.columns == width && near) {
      strip.panel = right.data + start * right.row_step + column * kSize;
      strip.panel_step = right.row_step;
    } else {
      // The spare lanes are never stored, but stray subnormals in them would be slow.
      if (strip.columns < width) __builtin_memset(packed, 0, strip.depth * width * kSize);
      pack_block<true>(right, start, column, strip.depth, strip.columns, packed, width);
      strip.panel = reinterpret_cast<char*>(packed);
      strip.panel_step = width * kSize;
    }
    if (width == kPanel) multiply_strip<Vec<A>, 2>(strip);
    else if (width == kLanes<A>) multiply_strip<Vec<A>, 1>(strip);
    else multiply_strip<Vec<A, kShort>, 1>(strip);
  }

  // One panel that needs no packing: for so little work, the blocking would be most of the cost.
  static void multiply(const Product* tile, char* scratch) {
    if (kNative && tile->columns == kShort && tile->right.column_step == kSize &&
        tile->depth <= kDepthBlock) {
      multiply_strip<Vec<A, kShort>, 1>({tile->left.data, tile->left.row_step,
                                         tile->left.column_step, tile->right.data,
                                         tile->right.row_step, tile->target, tile->target_row_step,
                                         tile->rows, tile->depth, kShort, false});
    } else {
      multiply_blocks(*tile, scratch);
    }
  }

  __attribute__((noinline)) static void multiply_blocks(const Product& tile, char* scratch) {
    alignas(64) A panel[kDepthBlock * kPanel];
    const int64_t depth = tile.depth * kParts, columns = tile.columns * kParts;
    char* sums = kNarrow ? scratch + packed_size(tile) : tile.target;
    Strip strip;
    strip.rows = tile.rows;
    strip.target_step = kNarrow ? columns * kSize : tile.target_row_step;
    for (int64_t start = 0; start < depth; start += kDepthBlock) {
      strip.depth = least(kDepthBlock, depth - start);
      strip.accumulate = start > 0;
      if (packs_left(tile)) {
        A* packed = reinterpret_cast<A*>(scratch);
        pack_block<false>(tile.left, 0, start, tile.rows, strip.depth, packed, kPackedPitch);
        strip.left = scratch;
        strip.left_row_step = kPackedPitch * kSize;
        strip.left_depth_step = kSize;
      } else {
        strip.left = tile.left.data + start * tile.left.column_step;
        strip.left_row_step = tile.left.row_step;
        strip.left_depth_step = tile.left.column_step;
      }
      for (int64_t column = 0; column < columns; column += kPanel) {
        strip.columns = least(kPanel, columns - column);
        strip.target = sums + column * kSize;
        multiply_panel(tile.right, start, column, strip, panel);
      }
    }
    if constexpr (kNarrow) narrow(tile, sums);
  }

  static void narrow(const Product tile, const char* sums) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      char* target = tile.target + row * tile.target_row_step;
      for (int64_t column = 0; column < tile.columns; ++column, sums += kSize) {
        write<T>(target + column * sizeof(T), load<A>(sums));
      }
    }
  }
};

template <class A>
Vec<A> dot_vectors(const char* left, const char* right, int64_t count) {
  using V = Vec<A>;
  if (count > 4 * kDepthBlock) {
    int64_t half = count / 2, offset = half * sizeof(V);
    return dot_vectors<A>(left, right, half) +
           dot_vectors<A>(left + offset, right + offset, count - half);
  }
  V sums[4] = {};
  for (; count >= 4; count -= 4) {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v, left += sizeof(V), right += sizeof(V)) {
      sums[v] = mul_add(load<V>(left), load<V>(right), sums[v]);
    }
  }
  for (; count > 0; --count, left += sizeof(V), right += sizeof(V)) {
    sums[0] = mul_add(load<V>(left), load<V>(right), sums[0]);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class A>
void dot(const Product* given) {
  const Product tile = *given;
  const int64_t vectors = tile.depth / kLanes<A>, end = tile.depth * sizeof(A);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const char* left = tile.left.data + row * tile.left.row_step;
    A sum = fold_lanes<Summing>(dot_vectors<A>(left, tile.right.data, vectors));
    for (int64_t at = vectors * kVectorBytes; at < end; at += sizeof(A)) {
      sum += load<A>(left + at) * load<A>(tile.right.data + at);
    }
    store(tile.target + row * tile.target_row_step, sum);
  }
}

template <class A, int kRows>
TFBUF_INLINE void add_rows(const Product& tile, int64_t first, A* sums) {
  using V = Vec<A>;
  const char* rows = tile.right.data + first * tile.right.row_step;
  const int64_t step = tile.right.row_step, columns = tile.columns;
  A factors[kRows];
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) {
    factors[row] = load<A>(tile.left.data + (first + row) * tile.left.column_step);
  }
  int64_t at = 0;
  for (; at + kLanes<A> <= columns; at += kLanes<A>) {
    V sum = load<V>(sums + at);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      sum = mul_add(splat<V>(factors[row]), load<V>(rows + row * step + at * sizeof(A)), sum);
    }
    store(sums + at, sum);
  }
  for (; at < columns; ++at) {
    for (int row = 0; row < kRows; ++row) {
      sums[at] += factors[row] * load<A>(rows + row * step + at * sizeof(A));
    }
  }
}

// Reads the right in the order of its memory, which panels would not.
template <class A>
void combine_rows(const Product* given) {
  const Product tile = *given;
  alignas(64) A sums[PRODUCT_MAX_COLUMNS];
  Strip edge = {};
  edge.columns = tile.columns;
  for (int64_t row = 0; row < tile.depth; edge.accumulate = true) {
    const int64_t end = least(row + kDepthBlock, tile.depth);
    __builtin_memset(sums, 0, tile.columns * sizeof(A));
    for (; row + 4 <= end; row += 4) add_rows<A, 4>(tile, row, sums);
    for (; row < end; ++row) add_rows<A, 1>(tile, row, sums);
    store_edge<A>(edge, tile.target, reinterpret_cast<char*>(sums), 1, 0);
  }
}

template <class T, class A = T>
constexpr Multiplier kMultiplier = {Blocked<T, A>::scratch_size, Blocked<T, A>::multiply,
                                    std::is_same_v<T, A> ? dot<A> : nullptr,
                                    std::is_same_v<T, A> ? combine_rows<A> : nullptr};

// Integers wrap around, which is the same for both signs.
const Multiplier* multiplier(int dtype) {
  switch (dtype) {
    case TF_FLOAT: return &kMultiplier<float>;
    case TF_DOUBLE: return &kMultiplier<double>;
    case TF_HALF: return &kMultiplier<Half, float>;
    case TF_BFLOAT16: return &kMultiplier<BFloat16, float>;
    case TF_COMPLEX64: return &kMultiplier<Complex<float>, float>;
    case TF_COMPLEX128: return &kMultiplier<Complex<double>, double>;
    case TF_UINT8: return &kMultiplier<uint8_t, uint32_t>;
    case TF_INT16:
    case TF_UINT16: return &kMultiplier<uint16_t, uint32_t>;
    case TF_INT32:
    case TF_UINT32: return &kMultiplier<uint32_t>;
    case TF_INT64:
    case TF_UINT64: return &kMultiplier<uint64_t>;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const MatmulLoops TFBUF_PER_TARGET(matmul_loops) = {TFBUF_TARGET::multiplier};
