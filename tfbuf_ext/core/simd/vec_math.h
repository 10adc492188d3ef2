// Exponentials, logarithms and their kin on vectors of float or double.
//
// Each reduces its argument to a short interval, and evaluates a Chebyshev fit there. A lane's
// result never depends on its neighbours. docs/kernels.md gives the error bounds.
#ifndef TFBUF_SIMD_VEC_MATH_H_
#define TFBUF_SIMD_VEC_MATH_H_

#include "core/simd/scalar_math.h"

namespace TFBUF_TARGET {

// Polynomials list their highest power first.
template <class T>
struct MathConstants;

template <>
struct MathConstants<float> {
  using Word = uint32_t;
  static constexpr int kMantissaBits = 23, kBias = 127;
  static constexpr float kRounder = 0x1.8p23f, kSmallestNormal = 0x1p-126f;
  static constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;
  // e^x is normal within kExpNormal of 0, zero below -kExpZero, and infinite above kExpInfinite.
  static constexpr float kExpNormal = 86, kExpZero = 105, kExpInfinite = 89;
  static constexpr float kSaturated = 20;  // 1 - e^-x rounds to 1
  static constexpr float kLargeAngle = 0x1p17f;
  static constexpr float kHalfPi[] = {0x1.921fb6p0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f};
  static constexpr float kExp[] = {0.0001989108f, 0.0013933731f, 0.0083333105f,
                                   0.041666463f,  0.16666667f,   0.5f};
  static constexpr float kLog[] = {0.29580045f, 0.39988777f, 0.66666687f};
  static constexpr float kSin[] = {2.7243782e-06f, -0.00019840039f, 0.008333332f, -0.16666667f};
  static constexpr float kCos[] = {2.4542871e-05f, -0.0013888279f, 0.041666664f, -0.5f, 1};
};

template <>
struct MathConstants<double> {
  using Word = uint64_t;
  static constexpr int kMantissaBits = 52, kBias = 1023;
  static constexpr double kRounder = 0x1.8p52, kSmallestNormal = 0x1p-1022;
  static constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;
  static constexpr double kExpNormal = 707, kExpZero = 746, kExpInfinite = 710;
  static constexpr double kSaturated = 40;
  static constexpr double kLargeAngle = 0x1p30;
  static constexpr double kHalfPi[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                       -0x1.f1976b7ed8fbcp-110};
  static constexpr double kExp[] = {2.09147553258932e-09,
                                    2.5105312729622103e-08,
                                    2.755727347871858e-07,
                                    2.755725517000089e-06,
                                    2.480158732567746e-05,
                                    0.0001984126987500228,
                                    0.0013888888888883711,
                                    0.008333333333326084,
                                    0.04166666666666667,
                                    0.1666666666666667,
                                    0.5};
  static constexpr double kLog[] = {0.14616576421644387, 0.15331711346672997, 0.18182889433757515,
                                    0.22222211130560726, 0.28571428626001427, 0.3999999999989945,
                                    0.666666666666667};
  static constexpr double kSin[] = {-7.585486485235938e-13,  1.6058510875319195e-10,
                                    -2.505210610025599e-08,  2.7557319218954762e-06,
                                    -0.00019841269841264567, 0.008333333333333331,
                                    -0.16666666666666666};
  static constexpr double kCos[] = {-1.1380868171449914e-11,
                                    2.0876121534608454e-09,
                                    -2.7557317151858866e-07,
                                    2.480158729853226e-05,
                                    -0.0013888888888887241,
                                    0.041666666666666664,
                                    -0.5,
                                    1};
};

template <class T>
struct VecMath : MathConstants<T> {
  using C = MathConstants<T>;
  using V = Vec<T>;
  using Word = typename C::Word;
  using Words = Vec<Word>;

  static constexpr T kInfinity = __builtin_inff();
  static constexpr int kSignShift = 8 * sizeof(T) - 1;
  static constexpr Word kSign = Word{1} << kSignShift;

  static TFBUF_INLINE V all(T value) { return splat<V>(value); }
  static TFBUF_INLINE Words bits(V x) { return bit_cast<Words>(x); }
  static TFBUF_INLINE V from_bits(Words words) { return bit_cast<V>(words); }
  static TFBUF_INLINE V abs(V x) { return from_bits(bits(x) & ~kSign); }
  // For a magnitude that is positive, or already has the sign.
  static TFBUF_INLINE V with_sign(V magnitude, V x) {
    return from_bits(bits(magnitude) | (bits(x) & kSign));
  }
  // Both let NaN through.
  static TFBUF_INLINE V at_most(V x, T limit) { return all(limit) < x ? all(limit) : x; }
  static TFBUF_INLINE V at_least(V x, T limit) { return all(limit) > x ? all(limit) : x; }

  template <int kTerms>
  static TFBUF_INLINE V polynomial(V x, const T (&terms)[kTerms]) {
    V sum = all(terms[0]);
#pragma GCC unroll 16
    for (int index = 1; index < kTerms; ++index) sum = mul_add(sum, x, all(terms[index]));
    return sum;
  }

  // Adding kRounder rounds to a whole number, and leaves it in the low bits.
  static TFBUF_INLINE V power_of_two(V biased) {
    return from_bits((bits(biased) + C::kBias) << C::kMantissaBits);
  }

  // e^x = 2^n * (1 + excess), where biased = n + kRounder.
  struct Split {
    V biased, excess;
  };

  static TFBUF_INLINE Split split_exp(V x) {
    V biased = mul_add(x, all(1.4426950408889634), all(C::kRounder));
    V n = biased - C::kRounder;
    V rest = mul_add(n, all(-C::kLn2Low), mul_add(n, all(-C::kLn2High), x));
    return {biased, mul_add(rest * rest, polynomial(rest, C::kExp), rest)};
  }

  static TFBUF_INLINE V normal_exp(V x) {
    auto [biased, excess] = split_exp(x);
    return (excess + 1) * power_of_two(biased);
  }

  static TFBUF_INLINE V exp(V x) {
    if (__builtin_expect(!any(abs(x) > C::kExpNormal), true)) return normal_exp(x);
    // 2^n is out of range, so it is applied in two halves.
    auto [biased, excess] = split_exp(at_most(at_least(x, -C::kExpZero), C::kExpInfinite));
    V first = mul_add(biased - C::kRounder, all(0.5), all(C::kRounder));
    V second = biased - (first - C::kRounder);
    return (excess + 1) * power_of_two(first) * power_of_two(second);
  }

  static TFBUF_INLINE V expm1(V x) {
    auto [biased, excess] = split_exp(at_most(at_least(x, -C::kSaturated), C::kExpInfinite));
    V half_scale = power_of_two(biased - 1);  // 2^n itself may overflow
    V scaled = 2 * mul_add(half_scale, excess, half_scale - T{0.5});
    return with_sign(biased == C::kRounder ? excess : scaled, x);
  }

  static TFBUF_INLINE V tanh(V x) {
    V size = abs(x);
    auto [biased, excess] = split_exp(at_most(size + size, C::kSaturated));
    V scale = power_of_two(biased);
    V growth = mul_add(scale, excess, scale - 1);
    return with_sign(growth / (growth + 2), x);
  }

  static TFBUF_INLINE V sigmoid(V x) {
    V decay = exp(-abs(x));
    return (x < 0 ? decay : all(1)) / (1 + decay);
  }

  // log(x / 2^shift) + correction, for a positive normal x.
  static TFBUF_INLINE V normal_log(V x, V shift, V correction) {
    Words root_half = bits(all(0.7071067811865476));
    Words moved = bits(x) + (bits(all(1)) - root_half);
    V n = from_bits(moved >> C::kMantissaBits | bits(all(C::kRounder))) -
          (C::kRounder + C::kBias + shift);
    // x = 2^n * (1 + f), and log(1 + f) = 2 atanh(s).
    V f = from_bits((moved & ((Word{1} << C::kMantissaBits) - 1)) + root_half) - 1;
    V s = f / (f + 2);
    V half_square = T{0.5} * f * f;
    V series = mul_add(s * s, polynomial(s * s, C::kLog), half_square);
    V small = mul_add(s, series, mul_add(n, all(C::kLn2Low), correction));
    return mul_add(n, all(C::kLn2High), f - (half_square - small));
  }

  static TFBUF_INLINE V corrected_log(V x, V correction) {
    auto normal = (x >= C::kSmallestNormal) & (x < kInfinity);
    if (__builtin_expect(!any(~normal), true)) return normal_log(x, V{}, correction);
    V result = normal_log(normal ? x : x * T{0x1p60}, normal ? V{} : all(60), correction);
    result = x < kInfinity ? result : x;
    result = x < 0 ? all(__builtin_nan("")) : result;
    return x == 0 ? all(-kInfinity) : result;
  }

  static TFBUF_INLINE V log(V x) { return corrected_log(x, V{}); }

  static TFBUF_INLINE V log1p(V x) {
    V sum = x + 1;
    return with_sign(corrected_log(sum, (x - (sum - 1)) / sum), x);
  }

  template <bool kCosine>
  static TFBUF_INLINE V sinusoid(V x) {
    V angle = abs(x);
    V biased = mul_add(angle, all(0.6366197723675814), all(C::kRounder));
    V quarters = C::kRounder - biased;
    V rest = angle;
    for (T part : C::kHalfPi) rest = mul_add(quarters, all(part), rest);
    V square = rest * rest;
    V sine = mul_add(rest * square, polynomial(square, C::kSin), rest);
    V cosine = polynomial(square, C::kCos);
    Words quadrant = bits(biased) + Word{kCosine};
    Words sign = (quadrant << (kSignShift - 1) ^ (kCosine ? Words{} : bits(x))) & kSign;
    V result = from_bits(bits((quadrant & 1) == 0 ? sine : cosine) ^ sign);
    // The reduction is exact enough only with fused multiplication, and for modest angles.
    if (__builtin_expect(kHasFma && !any(angle > C::kLargeAngle), true)) return result;
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      if (kHasFma && angle[lane] <= C::kLargeAngle) continue;
      result[lane] = kCosine ? scalar_cos(x[lane]) : scalar_sin(x[lane]);
    }
    return result;
  }

  static TFBUF_INLINE V sin(V x) { return sinusoid<false>(x); }
  static TFBUF_INLINE V cos(V x) { return sinusoid<true>(x); }

  // For float alone. Past 1, the fit is to the logarithm of 1 - erf.
  static TFBUF_INLINE V erf(V x) {
    static constexpr T kNear[] = {7.875875e-05f, -0.00080168643f, 0.0051890872f, -0.026854211f,
                                  0.11283594f,   -0.37612626f,    0.12837917f};
    static constexpr T kFar[] = {1.6371514e-06f, -3.296083e-05f, 0.00032023957f,
                                 -0.0020543009f, 0.010077808f,   -0.04157574f,
                                 -0.8431047f,    -2.6389678f,    -1.8496056f};
    V size = at_most(abs(x), 4);
    V near = mul_add(size, polynomial(size * size, kNear), size);
    V far = 1 - normal_exp(polynomial(size - 1, kFar));
    return with_sign(size < 1 ? near : far, x);
  }

  // For float alone. The fit is to erfc(z) * e^(z^2) / t, as a function of t = 2 / (2 + z).
  static TFBUF_INLINE V erfc(V x) {
    static constexpr T kFit[] = {-0.06020521f, 0.04908348f,  0.095478736f,
                                 -0.10315584f, -0.17187051f, 0.14575014f,
                                 0.5589391f,   0.68716085f,  0.51079136f};
    static constexpr T kDecay[] = {1.0f / 24, -1.0f / 6, 0.5f, -1, 1};
    V size = at_most(abs(x), 10.5);
    V t = 2 / (size + 2);
    // Rounding z^2 would spoil its exponential, but a multiple of 1/256 has an exact square.
    V coarse = (size + C::kRounder / 256) - C::kRounder / 256;
    V rest = polynomial((size - coarse) * (size + coarse), kDecay);
    V tail = t * polynomial(t - T{0.5}, kFit) * rest * exp(-coarse * coarse);
    return x < 0 ? 2 - tail : tail;
  }
};

}  // namespace TFBUF_TARGET

#endif
