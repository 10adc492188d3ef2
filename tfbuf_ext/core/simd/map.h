// Turns a functor on elements into an ElementLoop.
//
// A functor is a struct with a static `apply` on scalars, which the compiler vectorises. It may
// have `kOneByOne`, if that would be futile, and a static `fails`, for inputs without a result.
#ifndef TFBUF_SIMD_MAP_H_
#define TFBUF_SIMD_MAP_H_

#include "core/simd/elementwise.h"
#include "core/simd/numbers.h"
#include "tfbuf/tf_datatype.h"

namespace TFBUF_TARGET {

template <class T>
constexpr bool kIsFloat = std::is_floating_point_v<T>;

// Arithmetic that wraps round: signed overflow is undefined, and small types promote to int.
template <class T>
TFBUF_INLINE auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::common_type_t<std::make_unsigned_t<T>, unsigned>>(value);
  } else {
    return value;
  }
}

template <class Op, class = void>
constexpr bool kOneByOne = false;
template <class Op>
constexpr bool kOneByOne<Op, std::void_t<decltype(Op::kOneByOne)>> = Op::kOneByOne;

template <class Op, class = void>
constexpr bool kMayFail = false;
template <class Op>
constexpr bool kMayFail<Op, std::void_t<decltype(&Op::fails)>> = true;

template <class... Ts>
constexpr int smallest_size() {
  int size = kVectorBytes;
  ((size = int{sizeof(Ts)} < size ? sizeof(Ts) : size), ...);
  return size;
}

template <class T>
struct Reader {
  const char* next;
  int64_t step;

  TFBUF_INLINE T at(int lane) const { return load<T>(next + lane * sizeof(T)); }
  TFBUF_INLINE void skip(int count) { next += step * count; }
};

// A repeated input becomes a group of copies that is read again and again, so that one loop
// serves every mix of arrays and scalars.
template <class T, int kGroup>
struct Group {
  alignas(kVectorBytes) T copies[kGroup];

  TFBUF_INLINE Group() {}  // Left uninitialised, as most are never used.

  TFBUF_INLINE Reader<T> reader(const char* data, bool repeated) {
    if (!repeated) return {data, sizeof(T)};
    T value = load<T>(data);
    for (T& copy : copies) copy = value;
    return {reinterpret_cast<const char*>(copies), 0};
  }
};

template <class Op, class Function = decltype(Op::apply)>
struct Map;

template <class Op, class Result, class... Inputs>
struct Map<Op, Result(Inputs...)> {
  static constexpr int kArity = sizeof...(Inputs);
  static constexpr bool kGivesBool = std::is_same_v<Result, bool>;
  static constexpr bool kScalar =
      kOneByOne<Op> || kMayFail<Op> || (kIsComplex<Result> || ... || kIsComplex<Inputs>);
  // A constant count of exactly one register leaves the vectoriser no remainder to generate.
  static constexpr int kGroup = kScalar ? 1 : kVectorBytes / smallest_size<Result, Inputs...>();

  static TFBUF_INLINE int run(char* out, int64_t count, Reader<Inputs>... readers) {
    if constexpr (!kScalar) {
      for (; count >= kGroup; count -= kGroup, out += kGroup * sizeof(Result)) {
#pragma GCC ivdep
#pragma GCC unroll 1
        for (int lane = 0; lane < kGroup; ++lane) {
          store(out + lane * sizeof(Result), Op::apply(readers.at(lane)...));
        }
        (readers.skip(kGroup), ...);
      }
    }
#pragma GCC unroll 1
    for (; count > 0; --count, out += sizeof(Result)) {
      asm("");  // Vectorising the remainder would only add code.
      if constexpr (kMayFail<Op>) {
        if (Op::fails(readers.at(0)...)) return 1;
      }
      store(out, Op::apply(readers.at(0)...));
      (readers.skip(1), ...);
    }
    return 0;
  }

  template <size_t... kIndex>
  static TFBUF_INLINE int start(char* out, const char* const* inputs, int64_t count,
                                unsigned repeated, std::index_sequence<kIndex...>) {
    return run(out, count,
               Group<Inputs, kGroup>().reader(inputs[kIndex], repeated >> kIndex & 1)...);
  }

  static int loop(char* out, const char* const* inputs, int64_t count, unsigned repeated) {
    return start(out, inputs, count, repeated, std::index_sequence_for<Inputs...>{});
  }
};

// For a function of one element type that is written on whole registers. The last elements are
// padded to fill one, so that no result depends on its position.
template <class From, class To, int kGroup, void kRun(char*, const char*, int64_t)>
int padded_loop(char* out, const char* const* inputs, int64_t count, unsigned repeated) {
  int64_t whole = repeated ? 0 : count / kGroup * kGroup;
  kRun(out, inputs[0], whole);
  if (whole == count) return 0;
  const char* rest = inputs[0] + whole * sizeof(From);
  char padded[kGroup * sizeof(From)], results[kGroup * sizeof(To)];
  for (int lane = 0; lane < kGroup; ++lane) {
    bool present = !repeated && lane < count - whole;
    store(padded + lane * sizeof(From), load<From>(rest + (present ? lane * sizeof(From) : 0)));
  }
  kRun(results, padded, kGroup);
#pragma GCC unroll 1
  for (int64_t at = whole; at < count; ++at) {
    store(out + at * sizeof(To), load<To>(results + at % kGroup * sizeof(To)));
  }
  return 0;
}

template <class T>
__attribute__((noinline)) void widen_groups(char* out, const char* in, int64_t count) {
  for (int64_t at = 0; at < count; at += kLanes<float>) {
    store(out + at * sizeof(float), load_floats<T>(in + at * sizeof(T)));
  }
}

template <class T>
__attribute__((noinline)) void narrow_groups(char* out, const char* in, int64_t count) {
  for (int64_t at = 0; at < count; at += kLanes<float>) {
    store_floats<T>(out + at * sizeof(T), load<Vec<float>>(in + at * sizeof(float)));
  }
}

template <class T>
constexpr ElementLoop kWiden = padded_loop<T, float, kLanes<float>, widen_groups<T>>;
template <class T>
constexpr ElementLoop kNarrow = padded_loop<float, T, kLanes<float>, narrow_groups<T>>;

// A loop between conversions, run in blocks that stay in cache. Without a conversion, `out` or the
// inputs are used as they are.
struct Staged {
  ElementLoop before, loop, after;
  int arity, input_size, output_size;

  __attribute__((noinline, noclone)) int run(char* out, const char* const* inputs, int64_t count,
                                             unsigned repeated) const {
    constexpr int64_t kBlock = 256;
    // A cast stages only its one input, which may fill all of this. The other loops stage floats.
    constexpr int64_t kPitch = kBlock * sizeof(float);
    alignas(kVectorBytes) char blocks[(MAX_LOOP_INPUTS + 1) * kPitch];
    static_assert(sizeof blocks >= kBlock * sizeof(Complex<double>));
    for (int64_t done = 0; done < count; done += kBlock, out += kBlock * output_size) {
      int64_t size = count - done < kBlock ? count - done : kBlock;
      const char* staged[MAX_LOOP_INPUTS];
      for (int index = 0; index < arity; ++index) {
        bool single = repeated >> index & 1;
        staged[index] = inputs[index] + (single ? 0 : done * input_size);
        if (!before) continue;
        before(blocks + index * kPitch, &staged[index], single ? 1 : size, 0);
        staged[index] = blocks + index * kPitch;
      }
      char* results = after ? blocks + MAX_LOOP_INPUTS * kPitch : out;
      loop(results, staged, size, repeated);
      if (after) after(out, &results, size, 0);
    }
    return 0;
  }
};

// Runs the float loop of `Mapped` on a 16-bit float type.
template <class T, class Mapped>
int through_float(char* out, const char* const* inputs, int64_t count, unsigned repeated) {
  constexpr bool kBool = Mapped::kGivesBool;
  Staged staged{kWiden<T>,      Mapped::loop, kBool ? nullptr : kNarrow<T>,
                Mapped::kArity, sizeof(T),    kBool ? 1 : sizeof(T)};
  return staged.run(out, inputs, count, repeated);
}

// The dtypes that a functor serves.
enum Kinds : unsigned {
  kFloats = 1,
  kComplexes = 2,
  kSigned = 4,
  kUnsigned = 8,
  kSignless = 16 | kUnsigned,  // All integers, where the unsigned loop gives the same bits.
  kBools = 32,
  kIntegers = kSigned | kUnsigned,
  kReals = kFloats | kIntegers,
  kInexact = kFloats | kComplexes,
};

template <template <class> class Op, unsigned kKinds, class Signed>
constexpr ElementLoop integer_loop(bool is_signed) {
  if constexpr (kKinds & kSigned) {
    if (is_signed) return Map<Op<Signed>>::loop;
  }
  if constexpr (kKinds & kUnsigned) {
    if (!is_signed || (kKinds & kSignless) == kSignless) {
      return Map<Op<std::make_unsigned_t<Signed>>>::loop;
    }
  }
  return nullptr;
}

template <class MapFloat, class MapDouble>
constexpr ElementLoop float_loop(int dtype) {
  if (dtype == TF_FLOAT) return MapFloat::loop;
  if (dtype == TF_DOUBLE) return MapDouble::loop;
  if (dtype == TF_HALF) return through_float<Half, MapFloat>;
  return dtype == TF_BFLOAT16 ? through_float<BFloat16, MapFloat> : nullptr;
}

template <template <class> class Op, unsigned kKinds>
constexpr ElementLoop pick(int dtype) {
  if constexpr (kKinds & kComplexes) {
    if (dtype == TF_COMPLEX64) return Map<Op<Complex<float>>>::loop;
    if (dtype == TF_COMPLEX128) return Map<Op<Complex<double>>>::loop;
  }
  if constexpr (kKinds & kBools) {
    if (dtype == TF_BOOL) return Map<Op<Flag>>::loop;
  }
  if (dtype == TF_INT8 || dtype == TF_UINT8) {
    return integer_loop<Op, kKinds, int8_t>(dtype == TF_INT8);
  }
  if (dtype == TF_INT16 || dtype == TF_UINT16) {
    return integer_loop<Op, kKinds, int16_t>(dtype == TF_INT16);
  }
  if (dtype == TF_INT32 || dtype == TF_UINT32) {
    return integer_loop<Op, kKinds, int32_t>(dtype == TF_INT32);
  }
  if (dtype == TF_INT64 || dtype == TF_UINT64) {
    return integer_loop<Op, kKinds, int64_t>(dtype == TF_INT64);
  }
  if constexpr (kKinds & kFloats) return float_loop<Map<Op<float>>, Map<Op<double>>>(dtype);
  return nullptr;
}

}  // namespace TFBUF_TARGET

#endif
