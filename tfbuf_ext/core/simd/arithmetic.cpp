// Arithmetic on two or three inputs.

#include "core/simd/map.h"
#include "core/simd/scalar_math.h"

namespace TFBUF_TARGET {
namespace {

template <class T>
struct Add {
  static T apply(T a, T b) { return a + b; }
};

template <class T>
struct Sub {
  static T apply(T a, T b) { return a - b; }
};

template <class T>
struct Mul {
  static T apply(T a, T b) { return wrapping(a) * wrapping(b); }
};

template <class T>
struct TanhGrad {
  static T apply(T y, T dy) {
    T square = Mul<T>::apply(y, y);
    if constexpr (kIsComplex<T>) {
      return Mul<T>::apply(dy, T{1 - square.re, -square.im});
    } else {
      return dy * (1 - square);
    }
  }
};

template <class T>
struct SquaredDifference {
  static T apply(T a, T b) {
    T difference = a - b;
    if constexpr (kIsComplex<T>) {
      return {difference.re * difference.re + difference.im * difference.im, 0};
    } else {
      return Mul<T>::apply(difference, difference);
    }
  }
};

// Dividing the lowest integer by -1 would trap, so it wraps round.
template <class T>
bool is_minus_one(T value) {
  return std::is_signed_v<T> && value == T(-1);
}

template <class T>
struct Div {
  static T apply(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      if (is_minus_one(b)) return -wrapping(a);
    }
    return a / b;
  }
};

template <class T>
struct DivNoNan {
  static T apply(T a, T b) { return b == T{} ? T{} : a / b; }
};

template <class T>
struct FloorMod {
  static constexpr bool kOneByOne = true;
  static T apply(T a, T b) {
    T remainder;
    if constexpr (kIsFloat<T>) {
      remainder = scalar_fmod(a, b);
    } else {
      remainder = is_minus_one(b) ? 0 : a % b;
    }
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
  }
};

template <class T>
struct FloorDiv {
  static T apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return scalar_floor(a / b);
    } else {
      if (is_minus_one(b)) return -wrapping(a);
      return a / b - (a % b != 0 && (a < 0) != (b < 0));
    }
  }
};

template <class T>
struct NumpyFloorMod {
  static constexpr bool kOneByOne = true;
  static T apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      T remainder = FloorMod<T>::apply(a, b);
      return remainder == 0 ? scalar_copysign(T{0}, b) : remainder;
    } else {
      return b == 0 ? 0 : FloorMod<T>::apply(a, b);
    }
  }
};

// The floor of the exact quotient, not of the rounded one: 1.0 // 0.1 is 9.
template <class T>
struct NumpyFloorDiv {
  static constexpr bool kOneByOne = true;
  static T apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      if (b == 0) return a / b;
      T remainder = scalar_fmod(a, b);
      T nearly_whole = (a - remainder) / b - (remainder != 0 && (remainder < 0) != (b < 0));
      if (nearly_whole == 0) return scalar_copysign(T{0}, a / b);
      T whole = scalar_floor(nearly_whole);
      return nearly_whole - whole > T{0.5} ? whole + 1 : whole;
    } else {
      return b == 0 ? 0 : FloorDiv<T>::apply(a, b);
    }
  }
};

template <template <class> class Op>
struct NonZeroDivisor {
  template <class T>
  struct Checked : Op<T> {
    static bool fails(T, T b) { return b == 0; }
  };
};

template <template <class> class Op, unsigned kOtherKinds>
ElementLoop pick_division(int dtype) {
  ElementLoop loop = pick<NonZeroDivisor<Op>::template Checked, kIntegers>(dtype);
  return loop ? loop : pick<Op, kOtherKinds>(dtype);
}

template <class T>
struct Pow {
  static constexpr bool kOneByOne = true;
  static T apply(T base, T exponent) {
    if constexpr (kIsComplex<T>) {
      return from_library<T>(__builtin_cpow(to_library(base), to_library(exponent)));
    } else {
      return exponent == 2 ? base * base : scalar_pow(base, exponent);
    }
  }
};

// Squares are most of the powers that anyone takes.
template <class T>
struct MapPow : Map<Pow<T>> {
  static int loop(char* out, const char* const* inputs, int64_t count, unsigned repeated) {
    if (repeated != 0b10 || load<T>(inputs[1]) != 2) {
      return Map<Pow<T>>::loop(out, inputs, count, repeated);
    }
    const char* factors[] = {inputs[0], inputs[0]};
    return Map<Mul<T>>::loop(out, factors, count, 0);
  }
};

template <class T>
struct IntegerPow {
  static bool fails(T, T exponent) { return exponent < 0; }
  static T apply(T base, T exponent) {
    T power = 1;
    for (; exponent != 0; exponent >>= 1, base = Mul<T>::apply(base, base)) {
      if (exponent & 1) power = Mul<T>::apply(power, base);
    }
    return power;
  }
};

ElementLoop pick_pow(int dtype) {
  if (ElementLoop loop = float_loop<MapPow<float>, MapPow<double>>(dtype)) return loop;
  if (ElementLoop loop = pick<IntegerPow, kIntegers>(dtype)) return loop;
  return pick<Pow, kComplexes>(dtype);
}

template <class T>
struct Maximum {
  static T apply(T a, T b) { return (a > b) | (a != a) ? a : b; }
};

template <class T>
struct Minimum {
  static T apply(T a, T b) { return (a < b) | (a != a) ? a : b; }
};

template <class T>
struct ReluGrad {
  static T apply(T gradient, T feature) { return gradient * (feature > 0 ? T{1} : T{0}); }
};

// The lower bound wins, and a bound that is NaN is ignored.
template <class T>
struct Clip {
  static T apply(T value, T low, T high) {
    if constexpr (kIsComplex<T>) {
      using Part = Clip<decltype(value.re)>;
      return {Part::apply(value.re, low.re, high.re), Part::apply(value.im, low.im, high.im)};
    } else {
      T capped = high < value ? high : value;
      return capped < low ? low : capped;
    }
  }
};

template <class T>
struct NumpyClip {
  static T apply(T value, T low, T high) {
    return Minimum<T>::apply(Maximum<T>::apply(value, low), high);
  }
};

ElementLoop find(int function, int dtype) {
  switch (function) {
    case FN_ADD: return pick<Add, kInexact | kSignless>(dtype);
    case FN_SUB: return pick<Sub, kInexact | kSignless>(dtype);
    case FN_MUL: return pick<Mul, kInexact | kSignless>(dtype);
    case FN_DIV: return pick_division<Div, kInexact>(dtype);
    case FN_DIV_NO_NAN: return pick<DivNoNan, kInexact>(dtype);
    case FN_FLOOR_DIV: return pick_division<FloorDiv, kFloats>(dtype);
    case FN_NUMPY_FLOOR_DIV: return pick<NumpyFloorDiv, kReals>(dtype);
    case FN_FLOOR_MOD: return pick_division<FloorMod, kFloats>(dtype);
    case FN_NUMPY_FLOOR_MOD: return pick<NumpyFloorMod, kReals>(dtype);
    case FN_POW: return pick_pow(dtype);
    case FN_MAXIMUM: return pick<Maximum, kReals>(dtype);
    case FN_MINIMUM: return pick<Minimum, kReals>(dtype);
    case FN_SQUARED_DIFFERENCE: return pick<SquaredDifference, kInexact | kSignless>(dtype);
    case FN_TANH_GRAD: return pick<TanhGrad, kInexact>(dtype);
    case FN_RELU_GRAD: return pick<ReluGrad, kReals>(dtype);
    case FN_CLIP: return pick<Clip, kReals | kComplexes>(dtype);
    case FN_NUMPY_CLIP: return pick<NumpyClip, kReals>(dtype);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const FunctionLoops TFBUF_PER_TARGET(arithmetic_loops) = {TFBUF_TARGET::find};
