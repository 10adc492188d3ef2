// Sums, means, products and extremes of lines.
#include "core/simd/fold.h"
#include "core/simd/lines.h"
#include "tfbuf/tf_datatype.h"

namespace TFBUF_TARGET {
namespace {

template <class Op, class T, class A>
__attribute__((noinline)) void fold_along(const Lines* given) {
  const Lines lines = *given;
  for (int64_t line = 0; line < lines.lines; ++line) {
    A total = fold<Op, T, A>(lines.source + line * lines.line_step, lines.length, lines.step);
    store(lines.target + line * lines.target_line_step, total);
  }
}

// Folds `count` columns, each one V wide and `pitch` bytes from the next, into `totals`. Taking a
// few rows at a time reads memory in order.
template <class Op, class T, class A, class V>
TFBUF_INLINE void fold_columns(const char* source, int64_t length, int64_t step, int64_t count,
                               int64_t pitch, V* totals) {
  constexpr int kRows = std::is_floating_point_v<T> && !kIsScalar<V> ? 8 : 4;
  for (int64_t column = 0; column < count; ++column) {
    totals[column] = spread<V>(Op::template kIdentity<A>);
  }
  for (; length >= kRows; length -= kRows, source += kRows * step) {
    for (int64_t column = 0; column < count; ++column) {
      V rows = fold_tree<Op, T, V, kRows>(source + column * pitch, step);
      totals[column] = Op::combine(totals[column], rows);
    }
  }
  for (; length > 0; --length, source += step) {
    for (int64_t column = 0; column < count; ++column) {
      totals[column] = Op::combine(totals[column], read<T, V>(source + column * pitch));
    }
  }
}

// Takes as many lines as fill whole Vs, and leaves the others in `lines`.
template <class Op, class T, class A, class V>
TFBUF_INLINE void fold_across_by(Lines& lines) {
  constexpr int64_t kTile = 8192 / sizeof(V), kEach = sizeof(V) / sizeof(A);
  V totals[kTile];
  while (lines.lines >= kEach) {
    int64_t columns = least(lines.lines / kEach, kTile);
    int64_t pitch = kIsScalar<V> ? lines.line_step : kEach * sizeof(T);
    fold_columns<Op, T, A, V>(lines.source, lines.length, lines.step, columns, pitch, totals);
    if (lines.target_line_step == sizeof(A)) {
      __builtin_memcpy(lines.target, totals, columns * sizeof(V));
    } else {
      for (int64_t line = 0; line < columns * kEach; ++line) {
        A total = load<A>(reinterpret_cast<char*>(totals) + line * sizeof(A));
        store(lines.target + line * lines.target_line_step, total);
      }
    }
    skip_lines(lines, columns * kEach);
  }
}

template <class Op, class T, class A>
void fold_across(const Lines* given) {
  Lines lines = *given;
  if constexpr (kFoldsVectors<Op, T, A>) {
    if (lines.line_step == sizeof(T)) fold_across_by<Op, T, A, Vec<A>>(lines);
  }
  if constexpr (std::is_floating_point_v<T> || kIsComplex<T>) fold_across_by<Op, T, A, A>(lines);
  else fold_along<Op, T, A>(&lines);
}

template <class A>
TFBUF_INLINE A mean(A total, int64_t length) {
  if constexpr (kIsComplex<A>) {
    // As a complex division would, which lets an infinite part spoil the other.
    return {mean(total.re + total.im * 0, length), mean(total.im - total.re * 0, length)};
  } else if constexpr (std::is_integral_v<A>) {
    return length == 0 ? 0 : total / A(length);
  } else {
    return A(total / double(length));
  }
}

// A mean is taken in the type Quotient.
template <class T, class A, bool kMean, class Quotient = A>
void finish(const char* source, char* target, int64_t count, int64_t length) {
  for (int64_t index = 0; index < count; ++index) {
    Quotient total = load<A>(source + index * sizeof(A));
    if constexpr (kMean) total = mean(total, length);
    write<T>(target + index * sizeof(T), total);
  }
}

template <class Op, class T, class A>
constexpr LineLoops kLoops = {fold_along<Op, T, A>, fold_across<Op, T, A>};

template <class Op, class T, int kAccumulator, class A = Widened<T>>
constexpr Folder kFolder = {kLoops<Op, T, A>, std::is_same_v<T, A> ? nullptr : finish<T, A, false>,
                            kAccumulator};

template <class T, int kAccumulator, class A = Widened<T>, class Summed = A>
constexpr Folder kMeanFolder = {kLoops<Summing, T, Summed>, finish<T, A, true>, kAccumulator};

template <class T, int kAccumulator = TF_UINT64, class A = uint64_t>
constexpr Folder kWideSum = {kLoops<Summing, T, A>, nullptr, kAccumulator};

// Up to 16 bits, the exact sum cannot overflow before 2^47 elements, and is the quickest.
template <class T>
constexpr Folder kExactMean = {kLoops<Summing, T, uint64_t>, finish<double, int64_t, true, double>,
                               TF_UINT64};

template <class T, int kAccumulator = TF_DOUBLE, class A = double>
constexpr Folder kWideMean = {kLoops<Summing, T, A>, finish<A, A, true>, kAccumulator};

template <class Op>
const Folder* float_folder(int dtype) {
  switch (dtype) {
    case TF_FLOAT: return &kFolder<Op, float, TF_FLOAT>;
    case TF_DOUBLE: return &kFolder<Op, double, TF_DOUBLE>;
    case TF_HALF: return &kFolder<Op, Half, TF_FLOAT>;
    case TF_BFLOAT16: return &kFolder<Op, BFloat16, TF_FLOAT>;
    default: return nullptr;
  }
}

// Integers wrap around, which is the same for both signs.
template <class Op>
const Folder* arithmetic_folder(int dtype) {
  switch (dtype) {
    case TF_INT8:
    case TF_UINT8: return &kFolder<Op, uint8_t, TF_UINT8>;
    case TF_INT16:
    case TF_UINT16: return &kFolder<Op, uint16_t, TF_UINT16>;
    case TF_INT32:
    case TF_UINT32: return &kFolder<Op, uint32_t, TF_UINT32>;
    case TF_INT64:
    case TF_UINT64: return &kFolder<Op, uint64_t, TF_UINT64>;
    case TF_COMPLEX64: return &kFolder<Op, Complex<float>, TF_COMPLEX64>;
    case TF_COMPLEX128: return &kFolder<Op, Complex<double>, TF_COMPLEX128>;
    default: return float_folder<Op>(dtype);
  }
}

template <class Op>
const Folder* extreme_folder(int dtype) {
  switch (dtype) {
    case TF_BOOL: return &kFolder<Op, Flag, TF_UINT8>;
    case TF_INT8: return &kFolder<Op, int8_t, TF_INT8>;
    case TF_UINT8: return &kFolder<Op, uint8_t, TF_UINT8>;
    case TF_INT16: return &kFolder<Op, int16_t, TF_INT16>;
    case TF_UINT16: return &kFolder<Op, uint16_t, TF_UINT16>;
    case TF_INT32: return &kFolder<Op, int32_t, TF_INT32>;
    case TF_UINT32: return &kFolder<Op, uint32_t, TF_UINT32>;
    case TF_INT64: return &kFolder<Op, int64_t, TF_INT64>;
    case TF_UINT64: return &kFolder<Op, uint64_t, TF_UINT64>;
    default: return float_folder<Op>(dtype);
  }
}

// Integers are summed in 64 bits, so that a mean of narrow ones cannot overflow.
const Folder* mean_folder(int dtype) {
  switch (dtype) {
    case TF_FLOAT: return &kMeanFolder<float, TF_FLOAT>;
    case TF_DOUBLE: return &kMeanFolder<double, TF_DOUBLE>;
    case TF_HALF: return &kMeanFolder<Half, TF_FLOAT>;
    case TF_BFLOAT16: return &kMeanFolder<BFloat16, TF_FLOAT>;
    case TF_COMPLEX64: return &kMeanFolder<Complex<float>, TF_COMPLEX64>;
    case TF_COMPLEX128: return &kMeanFolder<Complex<double>, TF_COMPLEX128>;
    case TF_INT8: return &kMeanFolder<int8_t, TF_UINT64, int64_t, uint64_t>;
    case TF_INT16: return &kMeanFolder<int16_t, TF_UINT64, int64_t, uint64_t>;
    case TF_INT32: return &kMeanFolder<int32_t, TF_UINT64, int64_t, uint64_t>;
    case TF_INT64: return &kMeanFolder<uint64_t, TF_UINT64, int64_t, uint64_t>;
    case TF_UINT8: return &kMeanFolder<uint8_t, TF_UINT64, uint64_t>;
    case TF_UINT16: return &kMeanFolder<uint16_t, TF_UINT64, uint64_t>;
    case TF_UINT32: return &kMeanFolder<uint32_t, TF_UINT64, uint64_t>;
    case TF_UINT64: return &kMeanFolder<uint64_t, TF_UINT64>;
    default: return nullptr;
  }
}

const Folder* wide_sum_folder(int dtype) {
  switch (dtype) {
    case TF_BOOL: return &kWideSum<Flag>;
    case TF_INT8: return &kWideSum<int8_t>;
    case TF_UINT8: return &kWideSum<uint8_t>;
    case TF_INT16: return &kWideSum<int16_t>;
    case TF_UINT16: return &kWideSum<uint16_t>;
    case TF_INT32: return &kWideSum<int32_t>;
    case TF_UINT32: return &kWideSum<uint32_t>;
    case TF_HALF: return &kWideSum<Half, TF_FLOAT, float>;
    case TF_BFLOAT16: return &kWideSum<BFloat16, TF_FLOAT, float>;
    default: return arithmetic_folder<Summing>(dtype);
  }
}

const Folder* wide_mean_folder(int dtype) {
  switch (dtype) {
    case TF_BOOL: return &kExactMean<Flag>;
    case TF_INT8: return &kExactMean<int8_t>;
    case TF_UINT8: return &kExactMean<uint8_t>;
    case TF_INT16: return &kExactMean<int16_t>;
    case TF_UINT16: return &kExactMean<uint16_t>;
    case TF_INT32: return &kWideMean<int32_t>;
    case TF_UINT32: return &kWideMean<uint32_t>;
    case TF_INT64: return &kWideMean<int64_t>;
    case TF_UINT64: return &kWideMean<uint64_t>;
    case TF_HALF: return &kWideMean<Half, TF_FLOAT, float>;
    case TF_BFLOAT16: return &kWideMean<BFloat16, TF_FLOAT, float>;
    default: return nullptr;
  }
}

template <class T, int kAccumulator>
constexpr Folder kLogSize = {kLoops<Summing, LogSize<T>, Widened<T>>, nullptr, kAccumulator};

const Folder* log_size_folder(int dtype) {
  switch (dtype) {
    case TF_FLOAT: return &kLogSize<float, TF_FLOAT>;
    case TF_DOUBLE: return &kLogSize<double, TF_DOUBLE>;
    case TF_HALF: return &kLogSize<Half, TF_FLOAT>;
    case TF_BFLOAT16: return &kLogSize<BFloat16, TF_FLOAT>;
    default: return nullptr;
  }
}

const Folder* folder(FoldKind kind, int dtype) {
  switch (kind) {
    case FOLD_SUM: return arithmetic_folder<Summing>(dtype);
    case FOLD_MEAN: return mean_folder(dtype);
    case FOLD_PROD: return arithmetic_folder<Multiplying>(dtype);
    case FOLD_MAX: return extreme_folder<Extreme<true>>(dtype);
    case FOLD_MIN: return extreme_folder<Extreme<false>>(dtype);
    case FOLD_WIDE_SUM: return wide_sum_folder(dtype);
    case FOLD_LOG_SIZE: return log_size_folder(dtype);
    default: return wide_mean_folder(dtype);
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const ReduceLoops TFBUF_PER_TARGET(reduce_loops) = {TFBUF_TARGET::folder};
