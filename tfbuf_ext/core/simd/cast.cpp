// Conversions between every pair of bool, integer, float and complex types.

#include "core/simd/map.h"
#include "core/simd/scalar_math.h"

namespace TFBUF_TARGET {
namespace {

template <class T>
TFBUF_INLINE auto real_part(T value) {
  if constexpr (kIsComplex<T>) {
    return value.re;
  } else if constexpr (std::is_same_v<T, Flag>) {
    return static_cast<uint8_t>(value != 0);
  } else {
    return value;
  }
}

template <class T>
using Real = decltype(real_part(T{}));

// C++ leaves a float that is out of range undefined. Here it gives the lowest int32 or int64, and
// then wraps round, on every target.
template <class To, class From>
TFBUF_INLINE To float_to_integer(From value) {
  if constexpr (sizeof(To) < 4 || std::is_same_v<To, int32_t>) {
    return static_cast<int32_t>(scalar_fabs(value) < From{0x1p31} ? value : From{-0x1p31});
  } else {
    if (std::is_same_v<To, uint64_t> && value >= From{0x1p63} && value < From{0x1p64}) {
      return static_cast<uint64_t>(value);
    }
    return static_cast<int64_t>(scalar_fabs(value) < From{0x1p63} ? value : From{-0x1p63});
  }
}

// A complex number loses its imaginary part even on the way to a bool, as in TensorFlow.
template <class From, class To>
struct Cast {
  static To apply(From value) {
    if constexpr (kIsComplex<To> && kIsComplex<From>) {
      return {static_cast<Real<To>>(value.re), static_cast<Real<To>>(value.im)};
    } else if constexpr (kIsComplex<To>) {
      return {static_cast<Real<To>>(real_part(value)), 0};
    } else if constexpr (std::is_same_v<To, bool>) {
      return real_part(value) != 0;
    } else if constexpr (std::is_integral_v<To> && kIsFloat<Real<From>>) {
      return float_to_integer<To>(real_part(value));
    } else {
      return static_cast<To>(real_part(value));
    }
  }
};

template <class T>
struct IsNonZero {
  static bool apply(T value) { return value != T{}; }
};

// Keeps kDigits bits after the point, so that the rounding that follows has nothing to do.
template <class T, int kDigits>
struct Truncate {
  static T apply(T value) {
    if constexpr (kIsComplex<T>) {
      using Part = Truncate<Real<T>, kDigits>;
      return {Part::apply(value.re), Part::apply(value.im)};
    } else {
      using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
      constexpr int kDropped = (sizeof(T) == 4 ? 23 : 52) - kDigits;
      return value != value ? value : bit_cast<T>(bit_cast<Word>(value) >> kDropped << kDropped);
    }
  }
};

// Of the two floats around an inexact value, takes the odd one. Rounding that to 16 bits is the
// same as rounding the value once.
template <class T>
struct RoundToOdd {
  static float apply(T value) {
    constexpr bool kIsLong = std::is_integral_v<T> && sizeof(T) == 8;
    std::conditional_t<kIsLong, long double, double> exact = real_part(value);
    float nearest = static_cast<float>(exact);
    uint32_t overshoots = exact < 0 ? nearest < exact : nearest > exact;
    return bit_cast<float>((bit_cast<uint32_t>(nearest) - overshoots) | (nearest != exact));
  }
};

template <class From, class To, ElementLoop kBefore, ElementLoop kLoop>
int staged_cast(char* out, const char* const* inputs, int64_t count, unsigned repeated) {
  Staged staged{kBefore, kLoop, nullptr, 1, sizeof(From), sizeof(To)};
  return staged.run(out, inputs, count, repeated);
}

template <class From, class To>
constexpr ElementLoop rounding_loop() {
  if constexpr (kIsShortFloat<From> && std::is_same_v<To, float>) {
    return kWiden<From>;
  } else if constexpr (std::is_same_v<From, float> && kIsShortFloat<To>) {
    return kNarrow<To>;
  } else if constexpr (kIsShortFloat<From> || kIsShortFloat<To>) {
    return staged_cast<From, To, rounding_loop<From, float>(), rounding_loop<float, To>()>;
  } else if constexpr (std::is_integral_v<To> && std::is_signed_v<To> && !kIsFloat<Real<From>>) {
    return rounding_loop<From, std::make_unsigned_t<To>>();
  } else {
    return Map<Cast<From, To>>::loop;
  }
}

// The bits that Truncate keeps, or 0 where TensorFlow rounds regardless.
template <class From, class To>
constexpr int truncated_digits() {
  constexpr bool kFromFloat = std::is_same_v<Real<From>, float>;
  constexpr bool kFromDouble = std::is_same_v<Real<From>, double>;
  if (std::is_same_v<To, BFloat16>) return kFromFloat ? 7 : 0;
  if (std::is_same_v<To, Half>) return kFromFloat || kFromDouble ? 10 : 0;
  return kFromDouble && std::is_same_v<Real<To>, float> ? 23 : 0;
}

template <class From, class To>
ElementLoop cast_loop(int mode) {
  constexpr ElementLoop kRounding = rounding_loop<From, To>();
  if constexpr (constexpr int kDigits = truncated_digits<From, To>(); kDigits != 0) {
    if (mode == CAST_TRUNCATE) {
      return staged_cast<From, To, Map<Truncate<From, kDigits>>::loop, kRounding>;
    }
  }
  if constexpr (kIsComplex<From> && std::is_same_v<To, bool>) {
    if (mode == CAST_NUMPY) return Map<IsNonZero<From>>::loop;
  }
  constexpr bool kExceedsFloat = sizeof(Real<From>) >= 4 && !std::is_same_v<Real<From>, float>;
  if constexpr (kExceedsFloat && kIsShortFloat<To>) {
    if (mode == CAST_NUMPY) {
      return staged_cast<From, To, Map<RoundToOdd<From>>::loop, kNarrow<To>>;
    }
  }
  return kRounding;
}

// Calls `visit` with a value of the dtype's C++ type.
template <class Bool, class Visitor>
ElementLoop with_type(int dtype, Visitor visit) {
  switch (dtype) {
    case TF_BOOL: return visit(Bool{});
    case TF_INT8: return visit(int8_t{});
    case TF_INT16: return visit(int16_t{});
    case TF_INT32: return visit(int32_t{});
    case TF_INT64: return visit(int64_t{});
    case TF_UINT8: return visit(uint8_t{});
    case TF_UINT16: return visit(uint16_t{});
    case TF_UINT32: return visit(uint32_t{});
    case TF_UINT64: return visit(uint64_t{});
    case TF_HALF: return visit(Half{});
    case TF_BFLOAT16: return visit(BFloat16{});
    case TF_FLOAT: return visit(float{});
    case TF_DOUBLE: return visit(double{});
    case TF_COMPLEX64: return visit(Complex<float>{});
    case TF_COMPLEX128: return visit(Complex<double>{});
    default: return nullptr;
  }
}

ElementLoop find(int source_dtype, int target_dtype, int mode) {
  return with_type<Flag>(source_dtype, [=](auto from) {
    return with_type<bool>(target_dtype,
                           [=](auto to) { return cast_loop<decltype(from), decltype(to)>(mode); });
  });
}

}  // namespace
}  // namespace TFBUF_TARGET

const CastLoops TFBUF_PER_TARGET(cast_loops) = {TFBUF_TARGET::find};
