// Comparisons, tests, bitwise ops and selection.

#include "core/simd/map.h"
#include "core/simd/scalar_math.h"

namespace TFBUF_TARGET {
namespace {

// What an element stands for, which differs from its bits only for a bool.
template <class T>
TFBUF_INLINE auto meaning(T value) {
  if constexpr (std::is_same_v<T, Flag>) {
    return value != 0;
  } else {
    return value;
  }
}

template <class T>
using Meaning = decltype(meaning(T{}));

template <class T>
struct Equal {
  static bool apply(T a, T b) { return meaning(a) == meaning(b); }
};

template <class T>
struct NotEqual {
  static bool apply(T a, T b) { return meaning(a) != meaning(b); }
};

template <class T>
struct Less {
  static bool apply(T a, T b) { return a < b; }
};

template <class T>
struct LessEqual {
  static bool apply(T a, T b) { return a <= b; }
};

template <class T>
struct Greater {
  static bool apply(T a, T b) { return a > b; }
};

template <class T>
struct GreaterEqual {
  static bool apply(T a, T b) { return a >= b; }
};

template <class T>
struct IsNan {
  static bool apply(T value) { return value != value; }
};

template <class T>
struct IsInf {
  static bool apply(T value) { return scalar_fabs(value) == T{__builtin_inff()}; }
};

template <class T>
struct IsFinite {
  static bool apply(T value) { return scalar_fabs(value) < T{__builtin_inff()}; }
};

template <class T>
struct And {
  static Meaning<T> apply(T a, T b) { return meaning(a) & meaning(b); }
};

template <class T>
struct Or {
  static Meaning<T> apply(T a, T b) { return meaning(a) | meaning(b); }
};

template <class T>
struct Xor {
  static Meaning<T> apply(T a, T b) { return meaning(a) ^ meaning(b); }
};

template <class T>
struct Not {
  static Meaning<T> apply(T value) {
    if constexpr (std::is_same_v<T, Flag>) {
      return value == 0;
    } else {
      return ~value;
    }
  }
};

template <class T>
constexpr T kLongestShift = 8 * sizeof(T) - 1;

template <class T>
TFBUF_INLINE T clamped_shift(T distance) {
  T positive = distance < 0 ? 0 : distance;
  return positive > kLongestShift<T> ? kLongestShift<T> : positive;
}

template <class T>
TFBUF_INLINE bool shifts_everything_out(T distance) {
  return wrapping(distance) > wrapping(kLongestShift<T>);
}

template <class T>
struct LeftShift {
  static T apply(T value, T distance) { return wrapping(value) << clamped_shift(distance); }
};

template <class T>
struct RightShift {
  static T apply(T value, T distance) { return value >> clamped_shift(distance); }
};

template <class T>
struct NumpyLeftShift {
  static T apply(T value, T distance) {
    return shifts_everything_out(distance) ? 0 : wrapping(value) << distance;
  }
};

template <class T>
struct NumpyRightShift {
  static T apply(T value, T distance) {
    return shifts_everything_out(distance) ? (value < 0 ? T(-1) : T{0}) : T(value >> distance);
  }
};

template <class T>
struct Select {
  static Meaning<T> apply(Flag condition, T chosen, T other) {
    return meaning(condition != 0 ? chosen : other);
  }
};

// Selecting only moves bits, so types of one size share a loop.
ElementLoop pick_select(int dtype) {
  if (dtype >= TF_FLOAT8_E5M2) dtype = TF_UINT8;  // The narrow types, which take a byte each.
  if (dtype == TF_HALF || dtype == TF_BFLOAT16) dtype = TF_UINT16;
  if (dtype == TF_FLOAT) dtype = TF_UINT32;
  if (dtype == TF_DOUBLE || dtype == TF_COMPLEX64) dtype = TF_UINT64;
  return pick<Select, kSignless | kBools | kComplexes>(dtype);
}

ElementLoop find(int function, int dtype) {
  switch (function) {
    case FN_EQUAL: return pick<Equal, kInexact | kSignless | kBools>(dtype);
    case FN_NOT_EQUAL: return pick<NotEqual, kInexact | kSignless | kBools>(dtype);
    case FN_LESS: return pick<Less, kReals>(dtype);
    case FN_LESS_EQUAL: return pick<LessEqual, kReals>(dtype);
    case FN_GREATER: return pick<Greater, kReals>(dtype);
    case FN_GREATER_EQUAL: return pick<GreaterEqual, kReals>(dtype);
    case FN_IS_NAN: return pick<IsNan, kFloats>(dtype);
    case FN_IS_INF: return pick<IsInf, kFloats>(dtype);
    case FN_IS_FINITE: return pick<IsFinite, kFloats>(dtype);
    case FN_AND: return pick<And, kSignless | kBools>(dtype);
    case FN_OR: return pick<Or, kSignless | kBools>(dtype);
    case FN_XOR: return pick<Xor, kSignless | kBools>(dtype);
    case FN_NOT: return pick<Not, kSignless | kBools>(dtype);
    case FN_LEFT_SHIFT: return pick<LeftShift, kIntegers>(dtype);
    case FN_NUMPY_LEFT_SHIFT: return pick<NumpyLeftShift, kSignless>(dtype);
    case FN_RIGHT_SHIFT: return pick<RightShift, kIntegers>(dtype);
    case FN_NUMPY_RIGHT_SHIFT: return pick<NumpyRightShift, kIntegers>(dtype);
    case FN_SELECT: return pick_select(dtype);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const FunctionLoops TFBUF_PER_TARGET(logic_loops) = {TFBUF_TARGET::find};
