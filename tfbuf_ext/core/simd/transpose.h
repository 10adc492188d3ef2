// Copies into a target that is dense along the columns, from a source dense along the rows.
#ifndef TFBUF_SIMD_TRANSPOSE_H_
#define TFBUF_SIMD_TRANSPOSE_H_

#include <stddef.h>

#include "core/simd/copy.h"
#include "core/simd/vec.h"

namespace TFBUF_TARGET {
namespace {

struct Bytes16 {
  uint64_t halves[2];
};

// Shuffles are cheap only within lanes of this many bytes.
constexpr int kLaneBytes = 16;
constexpr int kWideBytes = kVectorBytes > kLaneBytes ? 2 * kLaneBytes : kLaneBytes;
constexpr int kCacheLine = 64;

// Planes to pixels, such as NCHW to NHWC for a few channels.
template <class T, int kChannels>
void interleave(char* __restrict target, const char* __restrict source, int64_t plane_step,
                int64_t pixels) {
  for (int64_t i = 0; i < pixels; ++i) {
    for (int channel = 0; channel < kChannels; ++channel) {
      store(target + (i * kChannels + channel) * sizeof(T),
            load<T>(source + channel * plane_step + i * sizeof(T)));
    }
  }
}

template <class T, int kChannels>
void deinterleave(char* __restrict target, const char* __restrict source, int64_t plane_step,
                  int64_t pixels) {
#pragma GCC ivdep
  for (int64_t i = 0; i < pixels; ++i) {
    for (int channel = 0; channel < kChannels; ++channel) {
      store(target + channel * plane_step + i * sizeof(T),
            load<T>(source + (i * kChannels + channel) * sizeof(T)));
    }
  }
}

template <class T, int kChannels>
TFBUF_INLINE bool copy_channels(char* target, const char* source, CopyAxis rows, CopyAxis columns) {
  constexpr int64_t kPixel = kChannels * sizeof(T);
  if (columns.size == kChannels && rows.target_step == kPixel) {
    interleave<T, kChannels>(target, source, columns.source_step, rows.size);
    return true;
  }
  if (rows.size == kChannels && columns.source_step == kPixel) {
    deinterleave<T, kChannels>(target, source, rows.target_step, columns.size);
    return true;
  }
  return false;
}

// Within each lane, alternates the elements of the lower (0) or upper (1) halves of a and b.
template <int kHalf, class V, int... kIndex>
TFBUF_INLINE V zip(V a, V b, std::integer_sequence<int, kIndex...>) {
  constexpr int kSide = kLaneBytes / sizeof(Element<V>);
  return __builtin_shuffle(a, b,
                           V{(kIndex / kSide * kSide + kHalf * kSide / 2 + kIndex % kSide / 2 +
                              kIndex % 2 * kWidth<V>)...});
}

// One lane from `source`, and for a wide vector a second from `distance` bytes on.
template <class V>
TFBUF_INLINE V load_lanes(const char* source, int64_t distance) {
#if defined(__AVX2__)
  if constexpr (sizeof(V) > kLaneBytes) {
    using Lane = Vec<int, 4>;
    auto lower = __builtin_ia32_si256_si(load<Lane>(source));
    return bit_cast<V>(__builtin_ia32_vinsertf128_si256(lower, load<Lane>(source + distance), 1));
  }
#endif
  V lanes;
  for (size_t lane = 0; lane < sizeof(V) / kLaneBytes; ++lane) {
    store(reinterpret_cast<char*>(&lanes) + lane * kLaneBytes,
          load<Bytes16>(source + lane * distance));
  }
  return lanes;
}

// Writes as many rows as a lane has elements, each kBytes long, transposing in registers.
template <class T, int kBytes>
TFBUF_INLINE void transpose_block(char* target, int64_t target_step, const char* source,
                                  int64_t source_step) {
  using Word = std::conditional_t<sizeof(T) < kLaneBytes, T, uint64_t>;
  using V = Vec<Word, kBytes / sizeof(Word)>;
  constexpr int kSide = kLaneBytes / sizeof(T);
  constexpr auto kIndices = std::make_integer_sequence<int, kWidth<V>>{};
  V lines[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    lines[i] = load_lanes<V>(source + i * source_step, kSide * source_step);
  }
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    V zipped[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      zipped[2 * i] = zip<0>(lines[i], lines[i + kSide / 2], kIndices);
      zipped[2 * i + 1] = zip<1>(lines[i], lines[i + kSide / 2], kIndices);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) lines[i] = zipped[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) store(target + i * target_step, lines[i]);
}

// Needs room for one block. The last block of each axis steps back to fit, and repeats some work.
template <class T, int kBytes>
void transpose_blocks(char* target, int64_t target_step, const char* source, int64_t source_step,
                      int64_t height, int64_t length) {
  constexpr int64_t kHeight = kLaneBytes / sizeof(T);
  constexpr int64_t kLength = kBytes / sizeof(T);
  for (int64_t next_column = 0; next_column < length; next_column += kLength) {
    int64_t column = least(next_column, length - kLength);
    for (int64_t next_row = 0; next_row < height; next_row += kHeight) {
      int64_t row = least(next_row, height - kHeight);
      transpose_block<T, kBytes>(target + row * target_step + column * sizeof(T), target_step,
                                 source + column * source_step + row * sizeof(T), source_step);
    }
  }
}

// Whole lines bypass the cache, which saves reading them first. Call finish_streaming afterwards.
TFBUF_INLINE void stream_bytes(char* target, const char* source, int64_t size) {
  int64_t done = 0;
#if defined(__SSE2__)
  using V = Vec<long long, kWideBytes / 8>;
  done = least(size, -reinterpret_cast<uintptr_t>(target) % kCacheLine);
  if (done > 0) __builtin_memcpy(target, source, done);
  for (int64_t end = size - (size - done) % kCacheLine; done < end; done += sizeof(V)) {
#if defined(__AVX2__)
    __builtin_ia32_movntdq256(reinterpret_cast<V*>(target + done), load<V>(source + done));
#else
    __builtin_ia32_movntdq(reinterpret_cast<V*>(target + done), load<V>(source + done));
#endif
  }
#endif
  if (done < size) __builtin_memcpy(target + done, source + done, size - done);
}

TFBUF_INLINE void finish_streaming() {
#if defined(__SSE2__)
  __builtin_ia32_sfence();
#endif
}

// The extra line spreads the rows of a tile over the cache's sets.
constexpr int64_t kTilePitch = COPY_TILE_ROW_BYTES + kCacheLine;

template <class T>
void fill_tile(char* tile, const char* source, int64_t source_step, int64_t height,
               int64_t length) {
  constexpr int64_t kStrip = kWideBytes / sizeof(T);
  constexpr int64_t kRun = COPY_TILE_ROWS * sizeof(T);
  for (int64_t next = 0; next < length; next += kStrip) {
    int64_t column = least(next, length - kStrip);
    const char* strip = source + column * source_step;
    int64_t step = source_step;
    // The runs are too short for the hardware to fetch ahead.
    for (int64_t i = kStrip; i < least(2 * kStrip, length - column); ++i) {
      for (size_t offset = 0; offset < height * sizeof(T); offset += kCacheLine) {
        __builtin_prefetch(strip + i * source_step + offset, 0, 2);
      }
    }
    // A strip of small elements has more lines than a cache set has ways.
    char staged[kStrip > 8 ? kStrip * kRun : 1];
    if (kStrip > 8 && height == COPY_TILE_ROWS && source_step % 1024 == 0) {
      for (int64_t i = 0; i < kStrip; ++i) {
        for (int64_t offset = 0; offset < kRun; offset += kVectorBytes) {
          store(staged + i * kRun + offset, load<Vec<uint8_t>>(strip + i * source_step + offset));
        }
      }
      strip = staged;
      step = kRun;
    }
    transpose_blocks<T, kWideBytes>(tile + column * sizeof(T), kTilePitch, strip, step, height,
                                    kStrip);
  }
}

// Rows a power of two apart share a few cache sets, and evict each other before a line is full.
// So each tile is transposed into a buffer, from which whole lines go to the target.
template <class T>
void transpose_tiles(char* target, const char* source, CopyAxis rows, CopyAxis columns, char* tile,
                     bool streams) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kTileLength = COPY_TILE_ROW_BYTES / kSize;
  for (int64_t next_row = 0; next_row < rows.size; next_row += COPY_TILE_ROWS) {
    int64_t row = least(next_row, rows.size - kLaneBytes / kSize);
    int64_t height = least(COPY_TILE_ROWS, rows.size - row);
    for (int64_t next_column = 0; next_column < columns.size; next_column += kTileLength) {
      int64_t column = least(next_column, columns.size - kWideBytes / kSize);
      int64_t length = least(kTileLength, columns.size - column);
      fill_tile<T>(tile, source + column * columns.source_step + row * kSize, columns.source_step,
                   height, length);
      for (int64_t i = 0; i < height; ++i) {
        char* line = target + (row + i) * rows.target_step + column * kSize;
        if (streams) {
          stream_bytes(line, tile + i * kTilePitch, length * kSize);
        } else {
          __builtin_memcpy(line, tile + i * kTilePitch, length * kSize);
        }
      }
    }
  }
  if (streams) finish_streaming();
}

// Returns false, having done nothing, where a plain strided loop does as well.
template <class T>
bool transpose(char* target, const char* source, CopyAxis rows, CopyAxis columns, bool streams) {
  constexpr int64_t kFirstLevelCache = 32 * 1024;
  if (copy_channels<T, 2>(target, source, rows, columns) ||
      copy_channels<T, 3>(target, source, rows, columns) ||
      copy_channels<T, 4>(target, source, rows, columns)) {
    return true;
  }
  int64_t row_bytes = columns.size * sizeof(T);
  if (rows.size * sizeof(T) < kLaneBytes || row_bytes < kLaneBytes) return false;
  bool is_wide = row_bytes >= kWideBytes;
  bool is_large = rows.size * rows.target_step > kFirstLevelCache;
  if (sizeof(T) == kLaneBytes && !streams) return false;  // There is nothing to shuffle.
  if (is_wide && is_large) {
    // A tile is too large for the stack of a small thread. If there is no memory, we do without.
    int64_t size = least(rows.size, COPY_TILE_ROWS) * kTilePitch + kCacheLine;
    if (char* block = static_cast<char*>(__builtin_malloc(size))) {
      char* tile = block + -reinterpret_cast<uintptr_t>(block) % kCacheLine;
      transpose_tiles<T>(target, source, rows, columns, tile, streams);
      __builtin_free(block);
      return true;
    }
  }
  auto loop = is_wide ? transpose_blocks<T, kWideBytes> : transpose_blocks<T, kLaneBytes>;
  loop(target, rows.target_step, source, columns.source_step, rows.size, columns.size);
  return true;
}

}  // namespace
}  // namespace TFBUF_TARGET

#endif
