// Softmax, its logarithm, and cross-entropy. Subtracting each line's greatest element first keeps
// the exponentials from overflowing.
#include "core/simd/fold.h"
#include "core/simd/lines.h"
#include "core/simd/vec_math.h"
#include "tfbuf/tf_datatype.h"

namespace TFBUF_TARGET {
namespace {

constexpr int64_t kBlock = 2048;  // elements that are exponentiated at once
constexpr int64_t kBlockLines = 64;

template <class From, class To, class Function>
TFBUF_INLINE void map_line(const void* from, int64_t step, int64_t count, void* to, Function f) {
  using A = Widened<From>;
  const char* source = static_cast<const char*>(from);
  char* target = static_cast<char*>(to);
  const int64_t last = count - kLanes<A>;
  if (step != sizeof(From) || last < 0) {
    for (int64_t at = 0; at < count; ++at) {
      write<To>(target + at * sizeof(To), f(read<From, A>(source + at * step)));
    }
    return;
  }
  // The last vector may overlap another, and is read first since the target may be the source.
  Vec<A> ending = f(read<From, Vec<A>>(source + last * sizeof(From)));
  for (int64_t at = 0; at < last; at += kLanes<A>) {
    write<To>(target + at * sizeof(To), f(read<From, Vec<A>>(source + at * sizeof(From))));
  }
  write<To>(target + last * sizeof(To), ending);
}

// `values` has room for one vector more.
template <class A>
__attribute__((noinline)) void exponentiate(A* values, int64_t count) {
  store(values + count, Vec<A>{});
  for (int64_t at = 0; at < count; at += kLanes<A>) {
    store(values + at, VecMath<A>::exp(load<Vec<A>>(values + at)));
  }
}

template <class T>
struct Softmax {
  using A = Widened<T>;

  const Lines lines;
  const int64_t* const labels;
  char* const losses;
  alignas(64) A block[kBlock + kLanes<A>];

  Softmax(const Lines& lines, const int64_t* labels, char* losses)
      : lines(lines), labels(labels), losses(losses) {}

  const char* source(int64_t line, int64_t at = 0) const {
    return lines.source + line * lines.line_step + at * lines.step;
  }

  char* target(int64_t line, int64_t at = 0) const {
    return lines.target + line * lines.target_line_step + at * sizeof(T);
  }

  A greatest(int64_t line) const {
    return fold<Extreme<true>, T>(source(line), lines.length, lines.step);
  }

  void shift(const char* from, int64_t count, A top, A* into) const {
    map_line<T, A>(from, lines.step, count, into, [=](auto x) { return x - top; });
  }

  static A sum(const A* values, int64_t count) {
    return fold<Summing, A>(reinterpret_cast<const char*>(values), count, sizeof(A));
  }

  static void divide(const void* exponentials, int64_t count, A total, char* into) {
    map_line<A, T>(exponentials, sizeof(A), count, into, [=](auto x) { return x / total; });
  }

  // The greatest element adds 1 to a line's total. If the others add little, that rounds their
  // share away, though the logarithm and the loss consist of nothing else. So they are added again.
  bool needs_others(A total) const { return (lines.option || labels) && total < A{1.03125}; }

  static A sum_of_others(A* exponentials, int64_t count) {
    map_line<A, A>(exponentials, sizeof(A), count, exponentials,
                   [](auto x) { return x == 1 ? decltype(x){} : x; });
    return sum(exponentials, count);
  }

  A log_total(A total, A others) const {
    return needs_others(total) ? scalar_log1p(others) : scalar_log(total);
  }

  void write_logarithms(int64_t line, A top, A offset) const {
    map_line<T, T>(source(line), lines.step, lines.length, target(line),
                   [=](auto x) { return x - top - offset; });
  }

  void write_loss(int64_t line, A top, A total, A others, A exponential) const {
    A shifted = read<T, A>(source(line, labels[line])) - top;
    write<T>(losses + line * sizeof(T), log_total(total, others) - shifted);
    A slope = exponential == 1 ? (0 - others) / total : exponential / total - 1;
    write<T>(target(line, labels[line]), slope);
  }

  // Short lines share a block, so that few lanes go unused.
  void run_short(int64_t first, int64_t count) {
    const int64_t length = lines.length;
    A tops[kBlockLines];
    for (int64_t index = 0; index < count; ++index) {
      tops[index] = greatest(first + index);
      shift(source(first + index), length, tops[index], block + index * length);
    }
    exponentiate(block, count * length);
    for (int64_t index = 0, line = first; index < count; ++index, ++line) {
      A* exponentials = block + index * length;
      A total = sum(exponentials, length);
      A at_label = labels ? exponentials[labels[line]] : 0;
      if (!lines.option) divide(exponentials, length, total, target(line));
      A others = needs_others(total) ? sum_of_others(exponentials, length) : total - 1;
      if (lines.option) write_logarithms(line, tops[index], log_total(total, others));
      if (labels) write_loss(line, tops[index], total, others, at_label);
    }
  }

  void fill_block(int64_t line, int64_t from, int64_t count, A top) {
    shift(source(line, from), count, top, block);
    exponentiate(block, count);
  }

  // The target holds a long line's exponentials meanwhile, unless it would round them.
  bool keeps_exponentials() const { return std::is_same_v<T, A> && !lines.option; }

  A sum_long(int64_t line, int64_t from, int64_t count, A top, bool others_only) {
    if (count > kBlock) {
      int64_t half = (count / 2 + kBlock - 1) / kBlock * kBlock;
      A first = sum_long(line, from, half, top, others_only);
      return first + sum_long(line, from + half, count - half, top, others_only);
    }
    fill_block(line, from, count, top);
    if (others_only) return sum_of_others(block, count);
    if (keeps_exponentials()) __builtin_memcpy(target(line, from), block, count * sizeof(A));
    return sum(block, count);
  }

  void run_long(int64_t line) {
    A top = greatest(line);
    A total = sum_long(line, 0, lines.length, top, false);
    A others = needs_others(total) ? sum_long(line, 0, lines.length, top, true) : total - 1;
    if (lines.option) {
      write_logarithms(line, top, log_total(total, others));
    } else if (keeps_exponentials()) {
      divide(target(line), lines.length, total, target(line));
    } else {
      for (int64_t from = 0; from < lines.length; from += kBlock) {
        int64_t count = least(kBlock, lines.length - from);
        fill_block(line, from, count, top);
        divide(block, count, total, target(line, from));
      }
    }
    if (labels) {
      fill_block(line, labels[line], 1, top);
      write_loss(line, top, total, others, block[0]);
    }
  }

  __attribute__((noinline)) static void run(const Lines* lines, const int64_t* labels,
                                            char* losses) {
    Softmax softmax(*lines, labels, losses);
    const int64_t together = least(kBlock / lines->length, kBlockLines);
    for (int64_t line = 0; line < lines->lines; line += together > 0 ? together : 1) {
      if (together > 0) softmax.run_short(line, least(together, lines->lines - line));
      else softmax.run_long(line);
    }
  }

  static void run_unlabelled(const Lines* lines) { run(lines, nullptr, nullptr); }
};

template <class T>
constexpr Normalizer kNormalizer = {Softmax<T>::run_unlabelled, Softmax<T>::run};

Normalizer normalizer(int dtype) {
  switch (dtype) {
    case TF_HALF: return kNormalizer<Half>;
    case TF_BFLOAT16: return kNormalizer<BFloat16>;
    case TF_FLOAT: return kNormalizer<float>;
    case TF_DOUBLE: return kNormalizer<double>;
    default: return {};
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const SoftmaxLoops TFBUF_PER_TARGET(softmax_loops) = {TFBUF_TARGET::normalizer};
