// Copies of two-dimensional pieces: rows, fills, interleaving and transposes.

#include "simd/copy.h"

#include <stddef.h>

#include "simd/vec.h"

namespace TFBUF_TARGET {
namespace {

struct Bytes16 {
  uint64_t halves[2];
};

// Shuffles are cheap only within lanes of this many bytes.
constexpr int kLaneBytes = 16;
constexpr int kWideBytes = kVectorBytes > kLaneBytes ? 2 * kLaneBytes : kLaneBytes;
constexpr int kCacheLine = 64;

TFBUF_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

TFBUF_INLINE int64_t magnitude(int64_t step) { return step < 0 ? -step : step; }

template <class T>
TFBUF_INLINE void move_ends(char* target, const char* source, int64_t width) {
  store(target, load<T>(source));
  store(target + width - sizeof(T), load<T>(source + width - sizeof(T)));
}

// For a short run, two moves that overlap cost less than a call.
TFBUF_INLINE void move_bytes(char* target, const char* source, int64_t width) {
  if (width > 32) {
    __builtin_memcpy(target, source, width);
  } else if (width >= 16) {
    move_ends<Bytes16>(target, source, width);
  } else if (width >= 8) {
    move_ends<uint64_t>(target, source, width);
  } else if (width >= 4) {
    move_ends<uint32_t>(target, source, width);
  } else if (width >= 2) {
    move_ends<uint16_t>(target, source, width);
  } else {
    *target = *source;
  }
}

// T is an integer of the elements' width, or void for a width that no type has.
template <class T>
TFBUF_INLINE void move(char* target, const char* source, int64_t width) {
  if constexpr (std::is_void_v<T>) {
    move_bytes(target, source, width);
  } else {
    store(target, load<T>(source));
  }
}

template <class T>
TFBUF_INLINE void copy_row(char* target, const char* source, CopyAxis row, int64_t width) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < row.size; ++i) {
    move<T>(target + i * row.target_step, source + i * row.source_step, width);
  }
}

// With the source's stride a constant, in elements, the compiler uses vectors.
template <class T, int kStride>
void pack_rows(char* __restrict target, const char* __restrict source, CopyAxis rows,
               int64_t length) {
  constexpr int64_t kSize = sizeof(T);
  for (int64_t row = 0; row < rows.size; ++row) {
    for (int64_t i = 0; i < length; ++i) {
      store(target + i * kSize, load<T>(source + i * kStride * kSize));
    }
    target += rows.target_step;
    source += rows.source_step;
  }
}

// Any strides. Where the source runs across the target, strips keep its lines in the cache.
template <class T>
void copy_strided(char* target, const char* source, CopyAxis rows, CopyAxis columns,
                  int64_t width) {
  constexpr int64_t kStrip = 64;
  if (columns.size < 8 && rows.size > columns.size) {
    CopyAxis longer = rows;
    rows = columns;
    columns = longer;
  }
  bool crossed = magnitude(rows.source_step) < magnitude(columns.source_step) ||
                 rows.target_step < columns.target_step;
  int64_t strip = crossed && rows.size > 1 ? kStrip : columns.size;
  for (int64_t first = 0; first < columns.size; first += strip) {
    CopyAxis part = columns;
    part.size = smaller(strip, columns.size - first);
    for (int64_t row = 0; row < rows.size; ++row) {
      copy_row<T>(target + row * rows.target_step + first * part.target_step,
                  source + row * rows.source_step + first * part.source_step, part, width);
    }
  }
}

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
  using V = Vec<T, kBytes / sizeof(T)>;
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
    int64_t column = smaller(next_column, length - kLength);
    for (int64_t next_row = 0; next_row < height; next_row += kHeight) {
      int64_t row = smaller(next_row, height - kHeight);
      transpose_block<T, kBytes>(target + row * target_step + column * sizeof(T), target_step,
                                 source + column * source_step + row * sizeof(T), source_step);
    }
  }
}

// Rows a power of two apart share a few cache sets, and evict each other before a line is full.
// So each tile is transposed into a buffer, from which whole lines go to the target.
template <class T>
void transpose_tiles(char* target, int64_t target_step, const char* source, int64_t source_step,
                     int64_t height, int64_t length) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kTileHeight = 64;
  constexpr int64_t kTileLength = 256 / kSize;
  constexpr int64_t kPitch = kTileLength * kSize + kCacheLine;
  alignas(kCacheLine) char tile[kTileHeight * kPitch];
  for (int64_t next_row = 0; next_row < height; next_row += kTileHeight) {
    int64_t row = smaller(next_row, height - kLaneBytes / kSize);
    int64_t tile_height = smaller(kTileHeight, height - row);
    for (int64_t next_column = 0; next_column < length; next_column += kTileLength) {
      int64_t column = smaller(next_column, length - kWideBytes / kSize);
      int64_t tile_length = smaller(kTileLength, length - column);
      transpose_blocks<T, kWideBytes>(tile, kPitch, source + column * source_step + row * kSize,
                                      source_step, tile_height, tile_length);
      for (int64_t i = 0; i < tile_height; ++i) {
        __builtin_memcpy(target + (row + i) * target_step + column * kSize, tile + i * kPitch,
                         tile_length * kSize);
      }
    }
  }
}

// For a target that is dense along the columns, and a source that is dense along the rows.
template <class T>
bool transpose(char* target, const char* source, CopyAxis rows, CopyAxis columns) {
  if (copy_channels<T, 2>(target, source, rows, columns) ||
      copy_channels<T, 3>(target, source, rows, columns) ||
      copy_channels<T, 4>(target, source, rows, columns)) {
    return true;
  }
  int64_t row_bytes = columns.size * sizeof(T);
  if (rows.size * sizeof(T) < kLaneBytes || row_bytes < kLaneBytes) return false;
  auto loop = transpose_tiles<T>;
  if (row_bytes < kWideBytes) {
    loop = transpose_blocks<T, kLaneBytes>;
  } else if (rows.size * rows.target_step <= 16384) {
    loop = transpose_blocks<T, kWideBytes>;
  }
  loop(target, rows.target_step, source, columns.source_step, rows.size, columns.size);
  return true;
}

template <class T>
void copy_typed(char* target, const char* source, CopyAxis rows, CopyAxis columns) {
  constexpr int64_t kSize = sizeof(T);
  int64_t step = columns.source_step;
  if (columns.target_step == kSize) {
    if (rows.source_step == kSize && step != 0 && transpose<T>(target, source, rows, columns)) {
      return;
    }
    if (columns.size >= 16) {
      if (step == 0) return pack_rows<T, 0>(target, source, rows, columns.size);
      if (step == -kSize) return pack_rows<T, -1>(target, source, rows, columns.size);
      if (step == 2 * kSize) return pack_rows<T, 2>(target, source, rows, columns.size);
    }
  }
  copy_strided<T>(target, source, rows, columns, kSize);
}

void copy_plane(char* target, const char* source, const CopyAxis* rows, const CopyAxis* columns,
                int64_t width) {
  switch (width) {
    case 1: return copy_typed<uint8_t>(target, source, *rows, *columns);
    case 2: return copy_typed<uint16_t>(target, source, *rows, *columns);
    case 4: return copy_typed<uint32_t>(target, source, *rows, *columns);
    case 8: return copy_typed<uint64_t>(target, source, *rows, *columns);
    case 16: return copy_strided<Bytes16>(target, source, *rows, *columns, width);
    default: return copy_strided<void>(target, source, *rows, *columns, width);
  }
}

template <class T>
void gather_typed(char* target, const char* source, const int64_t* offsets, int64_t count,
                  int64_t width) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) move<T>(target + i * width, source + offsets[i], width);
}

void gather(char* target, const char* source, const int64_t* offsets, int64_t count,
            int64_t width) {
  switch (width) {
    case 1: return gather_typed<uint8_t>(target, source, offsets, count, 1);
    case 2: return gather_typed<uint16_t>(target, source, offsets, count, 2);
    case 4: return gather_typed<uint32_t>(target, source, offsets, count, 4);
    case 8: return gather_typed<uint64_t>(target, source, offsets, count, 8);
    default: return gather_typed<void>(target, source, offsets, count, width);
  }
}

}  // namespace
}  // namespace TFBUF_TARGET

const CopyLoops TFBUF_PER_TARGET(copy_loops) = {TFBUF_TARGET::copy_plane, TFBUF_TARGET::gather};
