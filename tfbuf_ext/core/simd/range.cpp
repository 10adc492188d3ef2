// Evenly spaced values.

#include "core/simd/range.h"

#include "core/simd/numbers.h"
#include "tfbuf/tf_datatype.h"

namespace TFBUF_TARGET {
namespace {

template <class T>
TFBUF_INLINE auto widened(T value) {
  if constexpr (kIsShortFloat<T>) {
    return to_float(value);
  } else {
    return value;
  }
}

template <class T, class From>
TFBUF_INLINE T narrowed(From value) {
  if constexpr (kIsShortFloat<T>) {
    return from_float<T>(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

template <class T, class From>
TFBUF_INLINE auto rounded(From value) {
  return widened(narrowed<T>(value));
}

template <class Visitor>
TFBUF_INLINE auto with_float_type(int dtype, Visitor visit) {
  switch (dtype) {
    case TF_HALF: return visit(Half{});
    case TF_BFLOAT16: return visit(BFloat16{});
    case TF_FLOAT: return visit(float{});
    default: return visit(double{});
  }
}

double read_float(int dtype, const char* source) {
  return with_float_type(dtype,
                         [=](auto t) -> double { return widened(load<decltype(t)>(source)); });
}

double round_float(int dtype, double value) {
  return with_float_type(dtype, [=](auto t) -> double { return rounded<decltype(t)>(value); });
}

template <class T, class Index>
void fill_spaced(char* target, Index count, double start, double delta) {
  auto first = rounded<T>(start);
  auto step = rounded<T>(delta);
  for (Index i = 0; i < count; ++i) {
    store(target + i * sizeof(T), narrowed<T>(first + rounded<T>(rounded<T>(i) * step)));
  }
}

void fill_floats(int dtype, char* target, int64_t count, double start, double delta) {
  with_float_type(dtype, [=](auto t) {
    // Only 32-bit integers convert to floats as vectors.
    if (count <= INT32_MAX) return fill_spaced<decltype(t), int32_t>(target, count, start, delta);
    fill_spaced<decltype(t), int64_t>(target, count, start, delta);
  });
}

template <class T>
void fill_counting(char* target, int64_t count, T value, T delta) {
  for (int64_t i = 0; i < count; ++i, value += delta) store(target + i * sizeof(T), value);
}

void fill_integers(int64_t size, char* target, int64_t count, uint64_t start, uint64_t delta) {
  switch (size) {
    case 1: return fill_counting<uint8_t>(target, count, start, delta);
    case 2: return fill_counting<uint16_t>(target, count, start, delta);
    case 4: return fill_counting<uint32_t>(target, count, start, delta);
    default: return fill_counting<uint64_t>(target, count, start, delta);
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const RangeLoops TFBUF_PER_TARGET(range_loops) = {
    TFBUF_TARGET::read_float, TFBUF_TARGET::round_float, TFBUF_TARGET::fill_floats,
    TFBUF_TARGET::fill_integers};
