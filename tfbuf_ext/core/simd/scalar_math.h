// The C library's maths under one name for float and double, and complex division.
#ifndef TFBUF_SIMD_SCALAR_MATH_H_
#define TFBUF_SIMD_SCALAR_MATH_H_

#include "core/simd/numbers.h"

namespace TFBUF_TARGET {

#define TFBUF_OVERLOAD(name)                            \
  template <class T, class... Rest>                     \
  TFBUF_INLINE T scalar_##name(T first, Rest... rest) { \
    if constexpr (sizeof(T) == sizeof(float)) {         \
      return __builtin_##name##f(first, rest...);       \
    } else {                                            \
      return __builtin_##name(first, rest...);          \
    }                                                   \
  }

TFBUF_OVERLOAD(ceil)
TFBUF_OVERLOAD(copysign)
TFBUF_OVERLOAD(cos)
TFBUF_OVERLOAD(fabs)
TFBUF_OVERLOAD(floor)
TFBUF_OVERLOAD(fmod)
TFBUF_OVERLOAD(hypot)
TFBUF_OVERLOAD(log)
TFBUF_OVERLOAD(log1p)
TFBUF_OVERLOAD(pow)
TFBUF_OVERLOAD(rint)
TFBUF_OVERLOAD(sin)
TFBUF_OVERLOAD(sqrt)

#undef TFBUF_OVERLOAD

// Complex functions compute in double, through the C library's own type.
using LibraryComplex = __complex__ double;

template <class T>
TFBUF_INLINE LibraryComplex to_library(Complex<T> value) {
  return LibraryComplex{value.re, value.im};
}

template <class C>
TFBUF_INLINE C from_library(LibraryComplex value) {
  using T = decltype(C::re);
  return {static_cast<T>(__real__ value), static_cast<T>(__imag__ value)};
}

template <class T>
TFBUF_INLINE Complex<T> smiths_quotient(Complex<T> a, Complex<T> b) {
  if (scalar_fabs(b.re) >= scalar_fabs(b.im)) {
    T ratio = b.im / b.re;
    T size = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / size, (a.im - a.re * ratio) / size};
  }
  T ratio = b.re / b.im;
  T size = b.im + b.re * ratio;
  return {(a.re * ratio + a.im) / size, (a.im * ratio - a.re) / size};
}

// One half if adding the parts could overflow, and otherwise one.
template <class T>
TFBUF_INLINE T headroom(Complex<T> z) {
  constexpr T kHuge = sizeof(T) == sizeof(float) ? 0x1p127 : 0x1p1023;
  return scalar_fabs(z.re) >= kHuge || scalar_fabs(z.im) >= kHuge ? 0.5 : 1;
}

// Overflows only when the quotient does.
template <class T>
Complex<T> operator/(Complex<T> a, Complex<T> b) {
  if (b.re == 0 && b.im == 0) return {a.re / T{0}, a.im / T{0}};
  T above = headroom(a), below = headroom(b);
  if (above == 1 && below == 1) return smiths_quotient(a, b);
  auto [re, im] = smiths_quotient<T>({a.re * above, a.im * above}, {b.re * below, b.im * below});
  return {re * (below / above), im * (below / above)};
}

}  // namespace TFBUF_TARGET

#endif
