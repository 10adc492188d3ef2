// Copies of two-dimensional pieces: strided rows, fills and the choice of a transpose.

#include "core/simd/copy.h"

#include "core/simd/transpose.h"
#include "core/simd/vec.h"

namespace TFBUF_TARGET {
namespace {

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
    part.size = least(strip, columns.size - first);
    for (int64_t row = 0; row < rows.size; ++row) {
      copy_row<T>(target + row * rows.target_step + first * part.target_step,
                  source + row * rows.source_step + first * part.source_step, part, width);
    }
  }
}

template <class T>
void copy_typed(char* target, const char* source, CopyAxis rows, CopyAxis columns, bool streams) {
  constexpr int64_t kSize = sizeof(T);
  int64_t step = columns.source_step;
  if (columns.target_step == kSize) {
    if (rows.source_step == kSize && step != 0 &&
        transpose<T>(target, source, rows, columns, streams)) {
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
                int64_t width, int streams) {
  switch (width) {
    case 1: return copy_typed<uint8_t>(target, source, *rows, *columns, streams);
    case 2: return copy_typed<uint16_t>(target, source, *rows, *columns, streams);
    case 4: return copy_typed<uint32_t>(target, source, *rows, *columns, streams);
    case 8: return copy_typed<uint64_t>(target, source, *rows, *columns, streams);
    case 16: return copy_typed<Bytes16>(target, source, *rows, *columns, streams);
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
