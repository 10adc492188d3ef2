// The element types that C++ lacks: loose bools, 16-bit floats, and complex numbers.
#ifndef TFBUF_SIMD_NUMBERS_H_
#define TFBUF_SIMD_NUMBERS_H_

#include "core/simd/vec.h"

namespace TFBUF_TARGET {

// A bool as it lies in memory, where any byte but zero is true.
enum Flag : uint8_t {};

// Both 16-bit types compute as float, and convert vectors of any width. Narrowing rounds to even,
// and keeps NaN.
struct Half {
  uint16_t bits;

  template <class V>
  static TFBUF_INLINE Like<float, V> widen(V halves) {
#if defined(__AVX512F__)
    if constexpr (kWidth<V> == 16) {
      return __builtin_ia32_vcvtph2ps512_mask(bit_cast<Vec<short, 16>>(halves), Vec<float>{}, -1,
                                              kCurrentRounding);
    }
#endif
#if defined(__F16C__)
    if constexpr (kWidth<V> == 8) {
      return __builtin_ia32_vcvtph2ps256(bit_cast<Vec<short, 8>>(halves));
    }
#endif
    using Floats = Like<float, V>;
    using Words = Like<int32_t, V>;
    Words words = convert<int32_t>(halves);
    Words shifted = (words & 0x7FFF) << 13;
    Words normal = shifted + (shifted >= 0x0F800000 ? 224 << 23 : 112 << 23);
    Words subnormal = bit_cast<Words>(convert<float>(words & 0x3FF) * 0x1p-24f);
    return bit_cast<Floats>((shifted < 0x00800000 ? subnormal : normal) | (words >> 15 << 31));
  }

  template <class V>
  static TFBUF_INLINE Like<uint16_t, V> narrow(V floats) {
#if defined(__AVX512F__)
    if constexpr (kWidth<V> == 16) {
      auto halves = __builtin_ia32_vcvtps2ph512_mask(floats, 0, Vec<short, 16>{}, -1);
      return bit_cast<Vec<uint16_t, 16>>(halves);
    }
#endif
#if defined(__F16C__)
    if constexpr (kWidth<V> == 8) {
      return bit_cast<Vec<uint16_t, 8>>(__builtin_ia32_vcvtps2ph256(floats, 0));
    }
#endif
    using Words = Like<int32_t, V>;
    Words words = bit_cast<Words>(floats);
    Words size = words & 0x7FFFFFFF;
    // Adding 0.5 leaves a subnormal half, rounded, in the low bits.
    Words subnormal = bit_cast<Words>(bit_cast<V>(size) + 0.5f) - 0x3F000000;
    Words normal = (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    Words result = size < 113 << 23 ? subnormal : normal;
    result = size >= 143 << 23 ? 0x7C00 : result;
    result = size > 0x7F800000 ? 0x7E00 | (size >> 13 & 0x3FF) : result;
    return convert<uint16_t>(result | (words >> 16 & 0x8000));
  }
};

struct BFloat16 {
  uint16_t bits;

  template <class V>
  static TFBUF_INLINE Like<float, V> widen(V halves) {
    return bit_cast<Like<float, V>>(convert<uint32_t>(halves) << 16);
  }

  template <class V>
  static TFBUF_INLINE Like<uint16_t, V> narrow(V floats) {
    auto words = bit_cast<Like<uint32_t, V>>(floats);
    auto rounded = words + 0x7FFF + (words >> 16 & 1);
    return convert<uint16_t>((floats != floats ? words | 0x00400000 : rounded) >> 16);
  }
};

template <class T>
constexpr bool kIsShortFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

// One register of floats from, and to, memory that holds T: Half or BFloat16.
template <class T>
TFBUF_INLINE Vec<float> load_floats(const void* address) {
  return T::widen(load<Vec<uint16_t, kLanes<float>>>(address));
}

template <class T>
TFBUF_INLINE void store_floats(void* address, Vec<float> floats) {
  store(address, T::narrow(floats));
}

template <class T>
TFBUF_INLINE float to_float(T value) {
  return T::widen(Vec<uint16_t, kLanes<float>>{value.bits})[0];
}

template <class T>
TFBUF_INLINE T from_float(float value) {
  return T{T::narrow(Vec<float>{value})[0]};
}

template <class T>
struct Complex {
  T re, im;

  friend TFBUF_INLINE Complex operator-(Complex a) { return {-a.re, -a.im}; }
  friend TFBUF_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend TFBUF_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend TFBUF_INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend TFBUF_INLINE bool operator==(Complex a, Complex b) {
    return (a.re == b.re) & (a.im == b.im);
  }
  friend TFBUF_INLINE bool operator!=(Complex a, Complex b) { return !(a == b); }
};

template <class T>
constexpr bool kIsComplex = std::is_same_v<T, Complex<float>> || std::is_same_v<T, Complex<double>>;

}  // namespace TFBUF_TARGET

#endif
