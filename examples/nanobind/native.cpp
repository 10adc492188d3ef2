// An extension made with nanobind. To build its wheel: pip wheel --no-deps .
#include "tfbuf/nanobind.hpp"

// Counts the pixels of each brightness. The vector's memory becomes the NumPy array's.
tfbuf::NumPy histogram(tfbuf::View<const uint8_t, 2> image) {
  std::vector<int64_t> counts(256);
  for (int64_t row = 0; row < image.shape(0); row++) {
    for (int64_t column = 0; column < image.shape(1); column++) counts[image(row, column)]++;
  }
  return tfbuf::adopt(std::move(counts));
}

// Writes to the caller's array.
void invert(tfbuf::View<uint8_t, 2> image) {
  for (int64_t row = 0; row < image.shape(0); row++) {
    for (int64_t column = 0; column < image.shape(1); column++) image(row, column) ^= 0xFF;
  }
}

NB_MODULE(_native, module) {
  module.def("histogram", histogram);
  module.def("invert", invert, nanobind::call_guard<nanobind::gil_scoped_release>());
}
