// The positions of extremes, and running sums.
#include "core/simd/fold.h"
#include "core/simd/lines.h"
#include "tfbuf/tf_datatype.h"

namespace TFBUF_TARGET {
namespace {

TFBUF_INLINE void write_position(const Lines& lines, int64_t line, int64_t position) {
  char* target = lines.target + line * lines.target_line_step;
  int size = lines.option & ~SEARCH_NAN_WINS;
  if (size == 8) store(target, position);
  else if (size == 4) store<uint32_t>(target, position);
  else store<uint16_t>(target, position);
}

constexpr int64_t kShortLine = 16;

// TensorFlow starts from the worst finite value, which an infinity then does not beat.
template <class Op, class T, class A = Widened<T>>
TFBUF_INLINE A worst_value(bool nan_wins) {
  if (nan_wins) return Op::template kIdentity<A>;
  if constexpr (kIsShortFloat<T>) {
    float largest = std::is_same_v<T, Half> ? 65504.0f : 0x1.FEp127f;
    return Op::beats(1, 0) ? -largest : largest;
  } else {
    return Op::template kFiniteIdentity<A>;
  }
}

// Zero if there is none in [first, end).
template <class T, class A>
TFBUF_INLINE int64_t position_of(A value, const char* source, int64_t first, int64_t end,
                                 int64_t step) {
  constexpr int64_t kGroup = 8;
  for (; step == sizeof(T) && end - first >= kLanes<A>; first += kLanes<A>) {
    if (any(read<T, Vec<A>>(source + first * step) == value)) break;
  }
  // Groups are compared without branching, since where the match lies cannot be predicted.
  for (; first < end; first += kGroup) {
    uint32_t matches = 0;
    for (int64_t at = least(first + kGroup, end) - 1; at >= first; --at) {
      A next = read<T, A>(source + at * step);
      matches = 2 * matches + ((next <= value) & (next >= value));
    }
    if (matches != 0) return first + __builtin_ctz(matches);
  }
  return 0;
}

// Masks stand in for branches, which a short line would mispredict. Fails if there is a NaN.
template <class Op, class T, class A = Widened<T>>
TFBUF_INLINE bool search_short(const char* source, int64_t length, int64_t step, A best,
                               int64_t& position) {
  bool has_nan = false;
  position = 0;
  for (int64_t at = 0; at < length; ++at) {
    A value = read<T, A>(source + at * step);
    int64_t wins = -int64_t{Op::beats(value, best)};
    position = (position & ~wins) | (at & wins);
    best = Op::better(value, best);
    has_nan |= value != value;
  }
  return !has_nan;
}

// Folds block by block, and only looks for a position in the best block.
template <class Op, class T, class A = Widened<T>>
TFBUF_INLINE int64_t search_line(const char* source, int64_t length, int64_t step, bool nan_wins) {
  constexpr int64_t kBlock = kFoldLeaf * kLanes<A>;
  A best = worst_value<Op, T>(nan_wins);
  int64_t best_from = 0, best_end = 0, position;
  if (length <= kShortLine && search_short<Op, T>(source, length, step, best, position)) {
    return position;
  }
  for (int64_t from = 0; from < length; from += kBlock) {
    int64_t end = least(from + kBlock, length);
    A extreme = fold<Op, T>(source + from * step, end - from, step);
    if (extreme != extreme) {
      extreme = best;
      for (int64_t at = from; at < end; ++at) {
        A value = read<T, A>(source + at * step);
        if (nan_wins && value != value) return at;
        if (Op::beats(value, extreme)) extreme = value;
      }
    }
    if (Op::beats(extreme, best)) best = extreme, best_from = from, best_end = end;
  }
  return position_of<T>(best, source, best_from, best_end, step);
}

template <class Op, class T>
__attribute__((noinline)) void search_along(const Lines* given) {
  const Lines lines = *given;
  for (int64_t line = 0; line < lines.lines; ++line) {
    int64_t position = search_line<Op, T>(lines.source + line * lines.line_step, lines.length,
                                          lines.step, lines.option & SEARCH_NAN_WINS);
    write_position(lines, line, position);
  }
}

// Each lane keeps its position in an integer as wide as its value.
template <class Op, class T>
void search_across(const Lines* given) {
  using A = Widened<T>;
  using V = Vec<A>;
  constexpr int64_t kTile = 2048 / sizeof(V);
  Lines lines = *given;
  const bool nan_wins = lines.option & SEARCH_NAN_WINS;
  const bool fits = lines.length <= std::numeric_limits<Element<Mask<V>>>::max();
  while (fits && lines.line_step == sizeof(T) && lines.lines >= kLanes<A>) {
    const int64_t columns = least(lines.lines / kLanes<A>, kTile), done = columns * kLanes<A>;
    V best[kTile];
    Mask<V> positions[kTile], position = {};
    for (int64_t column = 0; column < columns; ++column) {
      best[column] = splat<V>(worst_value<Op, T>(nan_wins));
      positions[column] = position;
    }
    const Mask<V> takes_nan = position - Element<Mask<V>>(nan_wins);
    for (int64_t at = 0; at < lines.length; ++at, position += 1) {
      for (int64_t column = 0; column < columns; ++column) {
        V next = read<T, V>(lines.source + at * lines.step + column * kLanes<A> * sizeof(T));
        V held = best[column];
        Mask<V> wins = Op::beats(next, held) | (takes_nan & (next != next) & (held == held));
        best[column] = wins ? next : held;
        positions[column] = wins ? position : positions[column];
      }
    }
    for (int64_t line = 0; line < done; ++line) {
      write_position(lines, line, positions[line / kLanes<A>][line % kLanes<A>]);
    }
    skip_lines(lines, done);
  }
  search_along<Op, T>(&lines);
}

template <class Op, class T>
constexpr LineLoops kSearch = {search_along<Op, T>, search_across<Op, T>};

template <class Op>
LineLoops search_for(int dtype) {
  switch (dtype) {
    case TF_BOOL: return kSearch<Op, Flag>;
    case TF_INT8: return kSearch<Op, int8_t>;
    case TF_UINT8: return kSearch<Op, uint8_t>;
    case TF_INT16: return kSearch<Op, int16_t>;
    case TF_UINT16: return kSearch<Op, uint16_t>;
    case TF_INT32: return kSearch<Op, int32_t>;
    case TF_UINT32: return kSearch<Op, uint32_t>;
    case TF_INT64: return kSearch<Op, int64_t>;
    case TF_UINT64: return kSearch<Op, uint64_t>;
    case TF_HALF: return kSearch<Op, Half>;
    case TF_BFLOAT16: return kSearch<Op, BFloat16>;
    case TF_FLOAT: return kSearch<Op, float>;
    case TF_DOUBLE: return kSearch<Op, double>;
    default: return {};
  }
}

LineLoops search(int dtype, int greatest) {
  return greatest ? search_for<Extreme<true>>(dtype) : search_for<Extreme<false>>(dtype);
}

// Reads before it writes, so the target may be the source.
template <class T, class V>
TFBUF_INLINE void advance(V& total, const char* source, char* target, bool exclusive) {
  V before = total;
  total = total + read<T, V>(source);
  write<T>(target, exclusive ? before : total);
}

template <class T, class A>
__attribute__((noinline)) void sum_along(const Lines* given) {
  const Lines lines = *given;
  for (int64_t line = 0; line < lines.lines; ++line) {
    const char* source = lines.source + line * lines.line_step;
    char* target = lines.target + line * lines.target_line_step;
    A total = {};
    for (int64_t at = 0; at < lines.length; ++at) {
      advance<T>(total, source + at * lines.step, target + at * lines.target_step, lines.option);
    }
  }
}

// Takes as many lines as fill whole Vs, and leaves the others in `lines`.
template <class T, class A, class V>
TFBUF_INLINE void sum_across_by(Lines& lines) {
  constexpr int64_t kTile = 4096 / sizeof(V), kEach = sizeof(V) / sizeof(A);
  while (lines.lines >= kEach) {
    const int64_t columns = least(lines.lines / kEach, kTile);
    V totals[kTile];
    __builtin_memset(totals, 0, columns * sizeof(V));
    for (int64_t at = 0; at < lines.length; ++at) {
      const char* source = lines.source + at * lines.step;
      char* target = lines.target + at * lines.target_step;
      for (int64_t column = 0; column < columns; ++column) {
        advance<T>(totals[column], source + column * kEach * lines.line_step,
                   target + column * kEach * lines.target_line_step, lines.option);
      }
    }
    skip_lines(lines, columns * kEach);
  }
}

template <class T, class A>
void sum_across(const Lines* given) {
  Lines lines = *given;
  if constexpr (std::is_arithmetic_v<T>) {
    if (lines.line_step == sizeof(T) && lines.target_line_step == sizeof(T)) {
      sum_across_by<T, A, Vec<A>>(lines);
    }
  }
  sum_across_by<T, A, A>(lines);
}

template <class T, class A = T>
constexpr LineLoops kRunningSum = {sum_along<T, A>, sum_across<T, A>};

// A running sum cannot be pairwise, so floats are summed as doubles, which is no slower.
LineLoops running_sum(int dtype) {
  switch (dtype) {
    case TF_INT8:
    case TF_UINT8: return kRunningSum<uint8_t>;
    case TF_INT16:
    case TF_UINT16: return kRunningSum<uint16_t>;
    case TF_INT32:
    case TF_UINT32: return kRunningSum<uint32_t>;
    case TF_INT64:
    case TF_UINT64: return kRunningSum<uint64_t>;
    case TF_HALF: return kRunningSum<Half, double>;
    case TF_BFLOAT16: return kRunningSum<BFloat16, double>;
    case TF_FLOAT: return kRunningSum<float, double>;
    case TF_DOUBLE: return kRunningSum<double>;
    case TF_COMPLEX64: return kRunningSum<Complex<float>, Complex<double>>;
    case TF_COMPLEX128: return kRunningSum<Complex<double>>;
    default: return {};
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const ScanLoops TFBUF_PER_TARGET(scan_loops) = {TFBUF_TARGET::search, TFBUF_TARGET::running_sum};
