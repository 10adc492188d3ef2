// DLPack's structs, written out so that the tables need no framework's header.
#pragma once

#include "rows.h"

struct Described {
  void* data = memory;
  int32_t device_type = 1, device_id = 0, ndim = 0;
  uint8_t code = 2, bits = 32;
  uint16_t lanes = 1;
  int64_t *shape = nullptr, *strides = nullptr;
  uint64_t byte_offset = 0;
};

struct Managed : Described {
  void* manager_ctx = nullptr;
  void (*deleter)(Managed*) = [](Managed*) { freed.calls++; };
};

struct Versioned {
  uint32_t major, minor;
  void* manager_ctx;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Described tensor;
};

// Borrows both vectors.
inline Managed managed(Dims& shape, Dims& strides) {
  Managed result;
  result.ndim = shape.size();
  result.shape = shape.data();
  result.strides = strides.empty() ? nullptr : strides.data();
  freed = {};
  return result;
}
