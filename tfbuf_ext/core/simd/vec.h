// Vectors for the inner loops, on GCC's vector extensions: arithmetic, comparisons, `?:` and `[]`
// are built in. Instructions appear only where the compiler would not find them, and each has a
// portable fallback.
//
// Everything lives in a namespace of the target's name. Otherwise the linker would keep one copy
// of an inline function, perhaps one with instructions that this CPU lacks. For the same reason,
// take only types and traits from the standard library.
#ifndef TFBUF_SIMD_VEC_H_
#define TFBUF_SIMD_VEC_H_

#include <stdint.h>

#include <type_traits>
#include <utility>

#include "core/simd/target.h"

// Wide vectors only ever pass between inlined functions, so their calling convention is moot.
#pragma GCC diagnostic ignored "-Wpsabi"

#define TFBUF_INLINE inline __attribute__((always_inline))

namespace TFBUF_TARGET {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

#if defined(__FMA__) || defined(__aarch64__)
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

TFBUF_INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
TFBUF_INLINE int64_t magnitude(int64_t a) { return a < 0 ? -a : a; }

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int N>
struct VecOf {
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
};

// N elements of T; by default, one register of them.
template <class T, int N = kLanes<T>>
using Vec = typename VecOf<T, N>::Type;

template <class V>
using Element = std::decay_t<decltype(V{}[0])>;

template <class V>
constexpr int kWidth = sizeof(V) / sizeof(Element<V>);

// As many lanes as V, of another type.
template <class T, class V>
using Like = Vec<T, kWidth<V>>;

// What comparing gives: signed integers of the same size, each 0 or -1.
template <class V>
using Mask = decltype(V{} < V{});

// Loads and stores take scalars too, and need no alignment at all.
template <class V>
TFBUF_INLINE V load(const void* address) {
  V value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class V>
TFBUF_INLINE void store(void* address, V value) {
  __builtin_memcpy(address, &value, sizeof value);
}

template <class To, class From>
TFBUF_INLINE To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return load<To>(&value);
}

template <class V>
TFBUF_INLINE V splat(Element<V> value) {
  return value - V{};  // Adding zero would lose the sign of -0.0.
}

// Converts each lane, as a cast would.
template <class T, class V>
TFBUF_INLINE Like<T, V> convert(V value) {
  return __builtin_convertvector(value, Like<T, V>);
}

// The x86 builtins are called directly, since <immintrin.h> takes half a second to parse.
template <class V, class T, int kBytes>
constexpr bool kIsVec = std::is_same_v<Element<V>, T> && sizeof(V) == kBytes;

constexpr int kCurrentRounding = 4;

// a * b + c, rounded once if kHasFma.
template <class V>
TFBUF_INLINE V mul_add(V a, V b, V c) {
#if defined(__AVX512F__)
  if constexpr (kIsVec<V, float, 64>) {
    return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, kCurrentRounding);
  }
  if constexpr (kIsVec<V, double, 64>) {
    return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, kCurrentRounding);
  }
#endif
#if defined(__FMA__)
  if constexpr (kIsVec<V, float, 32>) return __builtin_ia32_vfmaddps256(a, b, c);
  if constexpr (kIsVec<V, double, 32>) return __builtin_ia32_vfmaddpd256(a, b, c);
#endif
  if constexpr (kHasFma && std::is_floating_point_v<Element<V>>) {
    for (int lane = 0; lane < kWidth<V>; ++lane) {
      c[lane] = sizeof(a[0]) == 4 ? __builtin_fmaf(a[lane], b[lane], c[lane])
                                  : __builtin_fma(a[lane], b[lane], c[lane]);
    }
    return c;
  } else {
    return a * b + c;
  }
}

// Whether any lane of a mask is set.
template <class M>
TFBUF_INLINE bool any(M mask) {
#if defined(__AVX2__)
  if constexpr (sizeof(M) == 32) return __builtin_ia32_pmovmskb256(bit_cast<Vec<char, 32>>(mask));
#endif
  if constexpr (sizeof(M) > 16) {
    using Part = Vec<int64_t, sizeof(M) / 16>;
    return any(load<Part>(&mask) | load<Part>(reinterpret_cast<char*>(&mask) + sizeof(Part)));
  } else {
    auto words = bit_cast<Vec<int64_t, 2>>(mask);
    return (words[0] | words[1]) != 0;
  }
}

}  // namespace TFBUF_TARGET

#endif
