// Folding a run of elements into one: what reductions, searches and softmax have in common.
//
// Throughout, T is the type in memory, A the type that accumulates it, and V either a vector of A,
// for adjacent elements, or A itself, for any step.
#ifndef TFBUF_SIMD_FOLD_H_
#define TFBUF_SIMD_FOLD_H_

// These loops are vectorised by hand. The compiler's own attempts on the scalar ones would double
// the time to build, for nothing.
#if !defined(__clang__)
#pragma GCC optimize("no-tree-loop-vectorize", "no-ipa-cp-clone", "no-unswitch-loops")
#pragma GCC optimize("no-peel-loops", "no-version-loops-for-strides", "no-split-loops")
#pragma GCC optimize("no-loop-unroll-and-jam", "no-predictive-commoning")
#endif

#include <stddef.h>

#include <limits>

#include "core/simd/lines.h"
#include "core/simd/numbers.h"

namespace TFBUF_TARGET {

TFBUF_INLINE void skip_lines(Lines& lines, int64_t count) {
  lines.lines -= count;
  lines.source += count * lines.line_step;
  lines.target += count * lines.target_line_step;
}

template <class T>
using Widened = std::conditional_t<kIsShortFloat<T>, float,
                                   std::conditional_t<std::is_same_v<T, Flag>, uint8_t, T>>;

template <class V>
constexpr bool kIsScalar = std::is_arithmetic_v<V> || kIsComplex<V>;

// GCC makes one instruction of this, and several of a `convert` to wider integers.
template <class T, class V, size_t... kIndex>
TFBUF_INLINE V extend(const char* address, std::index_sequence<kIndex...>) {
  return V{Element<V>(load<T>(address + kIndex * sizeof(T)))...};
}

// A T in memory that is read as roughly the base-2 logarithm of its size.
template <class T>
struct LogSize {
  T number;
};

template <class T>
constexpr bool kIsLogSize = false;
template <class T>
constexpr bool kIsLogSize<LogSize<T>> = true;

// The bits of a normal number are its exponent, with its mantissa as a fraction after it.
template <class V>
TFBUF_INLINE V log_size(V number) {
  if constexpr (kIsScalar<V>) {
    return log_size(splat<Vec<V, 16 / sizeof(V)>>(number))[0];
  } else {
    using A = Element<V>;
    using Limits = std::numeric_limits<A>;
    using Words = Like<std::conditional_t<sizeof(A) == 4, uint32_t, uint64_t>, V>;
    constexpr int kExponentBits = 8 * sizeof(A) - Limits::digits;
    const Words bits = bit_cast<Words>(number) << 1 >> 1;
    const V size = bit_cast<V>(bits);
    // All of the bits become the mantissa of a number between 1 and 2.
    const V scaled = bit_cast<V>(bits >> kExponentBits | bit_cast<Words>(splat<V>(1)));
    const V normal = (scaled - 1) * A(1 << kExponentBits) - A(Limits::max_exponent - 1);
    const V tiny = size == 0 ? splat<V>(-Limits::infinity()) : splat<V>(Limits::quiet_NaN());
    return size < Limits::min() ? tiny : normal;
  }
}

template <class T, class V>
TFBUF_INLINE V read(const char* address) {
  if constexpr (kIsLogSize<T>) {
    return log_size(read<decltype(T::number), V>(address));
  } else if constexpr (kIsScalar<V>) {
    T value = load<T>(address);
    if constexpr (kIsShortFloat<T>) return to_float(value);
    else if constexpr (std::is_same_v<T, Flag>) return value != 0;
    else if constexpr (kIsComplex<T>) return V{value.re, value.im};
    else return value;
  } else if constexpr (kIsShortFloat<T>) {
    return load_floats<T>(address);
  } else if constexpr (std::is_same_v<T, Flag>) {
    return convert<Element<V>>((load<Like<uint8_t, V>>(address) != 0) & 1);
  } else if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(Element<V>)) {
    return extend<T, V>(address, std::make_index_sequence<kWidth<V>>());
  } else {
    return convert<Element<V>>(load<Like<T, V>>(address));
  }
}

template <class T, class V>
TFBUF_INLINE void write(char* address, V value) {
  if constexpr (!kIsScalar<V>) {
    if constexpr (kIsShortFloat<T>) store_floats<T>(address, value);
    else store(address, convert<T>(value));
  } else if constexpr (kIsComplex<T>) {
    using Part = decltype(T::re);
    store(address, T{Part(value.re), Part(value.im)});
  } else if constexpr (kIsShortFloat<T>) {
    store(address, from_float<T>(value));
  } else if constexpr (std::is_same_v<T, Flag>) {
    store<uint8_t>(address, value != 0);
  } else {
    store(address, T(value));
  }
}

template <class V, class A>
TFBUF_INLINE V spread(A value) {
  if constexpr (kIsScalar<V>) return value;
  else return splat<V>(value);
}

struct Summing {
  template <class A>
  static constexpr A kIdentity = A{};

  template <class V>
  static TFBUF_INLINE V combine(V total, V next) {
    return total + next;
  }
};

struct Multiplying {
  template <class A>
  static constexpr A kIdentity = A{1};

  template <class V>
  static TFBUF_INLINE V combine(V total, V next) {
    // C++ would promote these to int, whose overflow is undefined.
    if constexpr (std::is_same_v<V, uint16_t>) return uint32_t{total} * next;
    else return total * next;
  }
};

// The greatest or the least. A NaN wins.
template <bool kGreatest>
struct Extreme {
  template <class A, class Limits = std::numeric_limits<A>>
  static constexpr A kFiniteIdentity = kGreatest ? Limits::lowest() : Limits::max();

  template <class A, class Limits = std::numeric_limits<A>>
  static constexpr A kIdentity = !Limits::has_infinity ? kFiniteIdentity<A>
                                 : kGreatest           ? A(-Limits::infinity())
                                                       : Limits::infinity();

  template <class V>
  static TFBUF_INLINE auto beats(V next, V best) {
    if constexpr (kGreatest) return next > best;
    else return next < best;
  }

  template <class V>
  static TFBUF_INLINE V better(V next, V best) {
    return kGreatest ? (next > best ? next : best) : (next < best ? next : best);
  }

  template <class V>
  static TFBUF_INLINE V combine(V best, V next) {
    V winner = better(next, best);
    return next != next ? next : winner;
  }
};

template <class Op, class V>
TFBUF_INLINE Element<V> fold_lanes(V lanes) {
  if constexpr (kWidth<V> == 2) {
    return Op::template combine<Element<V>>(lanes[0], lanes[1]);
  } else {
    using Part = Vec<Element<V>, kWidth<V> / 2>;
    const char* bytes = reinterpret_cast<const char*>(&lanes);
    return fold_lanes<Op>(Op::combine(load<Part>(bytes), load<Part>(bytes + sizeof(Part))));
  }
}

template <class Op, class T, class V, int kCount>
TFBUF_INLINE V fold_tree(const char* source, int64_t step) {
  if constexpr (kCount == 1) {
    return read<T, V>(source);
  } else {
    return Op::combine(fold_tree<Op, T, V, kCount / 2>(source, step),
                       fold_tree<Op, T, V, kCount / 2>(source + kCount / 2 * step, step));
  }
}

// Four running totals hide the latency of one, and each takes about sixteen values in turn.
constexpr int64_t kFoldLeaf = 64;

// Strided floats are first folded in fours, or the halving below would cost more than they do.
template <class T, class V>
constexpr int kFoldGroup = std::is_floating_point_v<T> && kIsScalar<V> ? 4 : 1;

template <class Op, class T, class A, class V>
TFBUF_INLINE V fold_leaf(const char* source, int64_t count, int64_t step) {
  constexpr bool kUnrolled = !kIsScalar<V> || !std::is_integral_v<A>;
  constexpr int kGroup = kFoldGroup<T, V>;
  V a = spread<V>(Op::template kIdentity<A>), b = a, c = a, d = a;
  for (; count > 0 && (!kUnrolled || count % (4 * kGroup) != 0); --count, source += step) {
    a = Op::combine(a, read<T, V>(source));
  }
  if (!kUnrolled || count == 0) return a;
  for (; count > 0; count -= 4 * kGroup, source += 4 * kGroup * step) {
    a = Op::combine(a, fold_tree<Op, T, V, kGroup>(source, step));
    b = Op::combine(b, fold_tree<Op, T, V, kGroup>(source + kGroup * step, step));
    c = Op::combine(c, fold_tree<Op, T, V, kGroup>(source + 2 * kGroup * step, step));
    d = Op::combine(d, fold_tree<Op, T, V, kGroup>(source + 3 * kGroup * step, step));
  }
  return Op::combine(Op::combine(a, b), Op::combine(c, d));
}

// By halves, so that rounding error grows with the logarithm of the count.
template <class Op, class T, class A, class V>
__attribute__((noinline)) V fold_pairwise(const char* source, int64_t count, int64_t step) {
  if constexpr (!kIsScalar<V>) step = kLanes<A> * sizeof(T);  // Known to the compiler.
  if (count <= kFoldLeaf * kFoldGroup<T, V> || std::is_integral_v<A>) {
    return fold_leaf<Op, T, A, V>(source, count, step);
  }
  int64_t half = (count / 2 + 15) & ~15;
  V first = fold_pairwise<Op, T, A, V>(source, half, step);
  return Op::combine(first, fold_pairwise<Op, T, A, V>(source + half * step, count - half, step));
}

// Vectors do little for the others, which would only make the build slower.
template <class Op, class T, class A>
constexpr bool kFoldsVectors =
    !kIsComplex<A> && (std::is_floating_point_v<T> || !std::is_same_v<Op, Multiplying>);

template <class V, size_t... kIndex>
TFBUF_INLINE V lane_numbers(std::index_sequence<kIndex...>) {
  return V{kIndex...};
}

template <class Op, class T, class A = Widened<T>>
TFBUF_INLINE A fold(const char* source, int64_t count, int64_t step) {
  if constexpr (kFoldsVectors<Op, T, A>) {
    using V = Vec<A>;
    if (step == sizeof(T) && count >= kLanes<A>) {
      // The last vector ends with the line, so it may repeat some lanes of the one before.
      const int64_t vectors = uint64_t(count - 1) / kLanes<A>;
      const Element<Mask<V>> repeated = -count & (kLanes<A> - 1);
      V total = read<T, V>(source + (count - kLanes<A>)*sizeof(T));
      auto lanes = lane_numbers<Mask<V>>(std::make_index_sequence<kLanes<A>>());
      total = lanes < repeated ? splat<V>(Op::template kIdentity<A>) : total;
      if (vectors == 1) total = Op::combine(total, read<T, V>(source));
      if (vectors > 1) total = Op::combine(total, fold_pairwise<Op, T, A, V>(source, vectors, 0));
      // Combining with the identity turns a sum of negative zeros positive, as elsewhere.
      return Op::combine(Op::template kIdentity<A>, fold_lanes<Op>(total));
    }
  }
  return fold_pairwise<Op, T, A, A>(source, count, step);
}

}  // namespace TFBUF_TARGET

#endif
