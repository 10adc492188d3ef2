// Functions of one input.

#include "core/simd/map.h"
#include "core/simd/vec_math.h"

namespace TFBUF_TARGET {
namespace {

template <class T>
struct Neg {
  static T apply(T value) { return -wrapping(value); }
};

template <class T>
struct Abs {
  static T apply(T value) {
    if constexpr (kIsFloat<T>) {
      return scalar_fabs(value);
    } else {
      return value < 0 ? Neg<T>::apply(value) : value;
    }
  }
};

template <class T>
struct Sign {
  static T apply(T value) {
    if constexpr (kIsComplex<T>) {
      auto size = scalar_hypot(value.re, value.im);
      return size == 0 ? T{} : T{value.re / size, value.im / size};
    } else {
      T sign = (value > 0 ? T{1} : T{0}) - (value < 0 ? T{1} : T{0});
      return value != value ? value : sign;
    }
  }
};

template <class T>
struct Square {
  static T apply(T value) { return wrapping(value) * wrapping(value); }
};

template <class T>
struct Reciprocal {
  static T apply(T value) { return T{1} / value; }
};

template <class T>
struct Relu {
  static T apply(T value) { return value <= 0 ? T{0} : value; }
};

template <class T>
struct Floor {
  static T apply(T value) { return scalar_floor(value); }
};

template <class T>
struct Ceil {
  static T apply(T value) { return scalar_ceil(value); }
};

template <class T>
struct Round {
  static T apply(T value) {
    if constexpr (kIsFloat<T>) {
      return scalar_rint(value);
    } else {
      return value;
    }
  }
};

template <class T>
struct Sqrt {
  static T apply(T value) {
    if constexpr (kIsComplex<T>) {
      return from_library<T>(__builtin_csqrt(to_library(value)));
    } else {
      return scalar_sqrt(value);
    }
  }
};

template <class T>
struct Rsqrt {
  static T apply(T value) { return T{1} / Sqrt<T>::apply(value); }
};

// The half angle keeps the real part accurate near zero.
LibraryComplex complex_expm1(LibraryComplex z) {
  double re = __real__ z, im = __imag__ z;
  if (!(scalar_fabs(re) < 1)) return __builtin_cexp(z) - 1.0;
  double half_sine = __builtin_sin(im / 2);
  return LibraryComplex{__builtin_expm1(re) * __builtin_cos(im) - 2 * half_sine * half_sine,
                        __builtin_exp(re) * __builtin_sin(im)};
}

LibraryComplex complex_log1p(LibraryComplex z) {
  double re = __real__ z, im = __imag__ z;
  double growth = re * (re + 2) + im * im;  // of the squared magnitude, from 1
  if (!(growth > -0.75 && growth < 1e300)) return __builtin_clog(z + 1.0);
  return LibraryComplex{__builtin_log1p(growth) / 2, __builtin_atan2(im, re + 1)};
}

LibraryComplex complex_sigmoid(LibraryComplex z) {
  using C = Complex<double>;
  bool negative = __real__ z < 0;
  C decay = from_library<C>(__builtin_cexp(negative ? z : -z));
  return to_library((negative ? decay : C{1, 0}) / (C{1, 0} + decay));
}

LibraryComplex complex_function(ElementFunction function, LibraryComplex z) {
  switch (function) {
    case FN_EXP: return __builtin_cexp(z);
    case FN_EXPM1: return complex_expm1(z);
    case FN_LOG: return __builtin_clog(z);
    case FN_LOG1P: return complex_log1p(z);
    case FN_SIN: return __builtin_csin(z);
    case FN_COS: return __builtin_ccos(z);
    case FN_TANH: return __builtin_ctanh(z);
    default: return complex_sigmoid(z);
  }
}

template <class T>
TFBUF_INLINE Vec<T> real_function(ElementFunction function, Vec<T> x) {
  using Math = VecMath<T>;
  switch (function) {
    case FN_EXP: return Math::exp(x);
    case FN_EXPM1: return Math::expm1(x);
    case FN_LOG: return Math::log(x);
    case FN_LOG1P: return Math::log1p(x);
    case FN_SIN: return Math::sin(x);
    case FN_COS: return Math::cos(x);
    case FN_TANH: return Math::tanh(x);
    case FN_SIGMOID: return Math::sigmoid(x);
    case FN_ERF: return Math::erf(x);
    default: return Math::erfc(x);
  }
}

template <ElementFunction kFunction>
struct Transcendental {
  template <class T>
  struct OnComplex {
    static T apply(T z) { return from_library<T>(complex_function(kFunction, to_library(z))); }
  };

  template <class T>
  struct OnVectors {
    static constexpr int kArity = 1;
    static constexpr bool kGivesBool = false;

    static __attribute__((noinline, noclone)) void run(char* out, const char* in, int64_t count) {
      for (int64_t at = 0; at < count * int64_t{sizeof(T)}; at += kVectorBytes) {
        store(out + at, real_function<T>(kFunction, load<Vec<T>>(in + at)));
      }
    }
    static constexpr ElementLoop loop = padded_loop<T, T, kLanes<T>, run>;
  };

  static ElementLoop find(int dtype) {
    ElementLoop loop = float_loop<OnVectors<float>, OnVectors<double>>(dtype);
    return loop ? loop : pick<OnComplex, kComplexes>(dtype);
  }
};

struct DoubleErf {
  static constexpr bool kOneByOne = true;
  static double apply(double value) { return __builtin_erf(value); }
};

struct DoubleErfc {
  static constexpr bool kOneByOne = true;
  static double apply(double value) { return __builtin_erfc(value); }
};

ElementLoop find(int function, int dtype) {
  switch (function) {
    case FN_NEG: return pick<Neg, kInexact | kSignless>(dtype);
    case FN_ABS: return pick<Abs, kReals>(dtype);
    case FN_SIGN: return pick<Sign, kReals | kComplexes>(dtype);
    case FN_SQUARE: return pick<Square, kInexact | kSignless>(dtype);
    case FN_RECIPROCAL: return pick<Reciprocal, kInexact>(dtype);
    case FN_RELU: return pick<Relu, kReals>(dtype);
    case FN_FLOOR: return pick<Floor, kFloats>(dtype);
    case FN_CEIL: return pick<Ceil, kFloats>(dtype);
    case FN_ROUND: return pick<Round, kFloats | kSignless>(dtype);
    case FN_SQRT: return pick<Sqrt, kInexact>(dtype);
    case FN_RSQRT: return pick<Rsqrt, kInexact>(dtype);
    case FN_EXP: return Transcendental<FN_EXP>::find(dtype);
    case FN_EXPM1: return Transcendental<FN_EXPM1>::find(dtype);
    case FN_LOG: return Transcendental<FN_LOG>::find(dtype);
    case FN_LOG1P: return Transcendental<FN_LOG1P>::find(dtype);
    case FN_SIN: return Transcendental<FN_SIN>::find(dtype);
    case FN_COS: return Transcendental<FN_COS>::find(dtype);
    case FN_TANH: return Transcendental<FN_TANH>::find(dtype);
    case FN_SIGMOID: return Transcendental<FN_SIGMOID>::find(dtype);
    case FN_ERF: return float_loop<Transcendental<FN_ERF>::OnVectors<float>, Map<DoubleErf>>(dtype);
    case FN_ERFC:
      return float_loop<Transcendental<FN_ERFC>::OnVectors<float>, Map<DoubleErfc>>(dtype);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const FunctionLoops TFBUF_PER_TARGET(unary_loops) = {TFBUF_TARGET::find};
