// The same two functions over nanobind's ndarray and over tfbuf's types, both bound with nanobind.
#include <nanobind/ndarray.h>

#include "tfbuf/nanobind.hpp"

namespace nb = nanobind;

constexpr size_t kCount = 16;

NB_MODULE(arrays, module) {
  module.def(
      "take_with_nanobind",
      [](nb::ndarray<const float, nb::ndim<2>, nb::device::cpu> matrix) { return matrix(0, 0); });
  module.def("take_with_tfbuf", [](tfbuf::View<const float, 2> matrix) { return matrix(0, 0); });

  module.def("return_with_nanobind", [] {
    float* data = new float[kCount]();
    nb::capsule owner(data, [](void* kept) noexcept { delete[] static_cast<float*>(kept); });
    return nb::ndarray<nb::numpy, float, nb::ndim<1>>(data, {kCount}, owner);
  });
  module.def("return_with_tfbuf",
             [] { return tfbuf::NumPy(tfbuf::adopt(std::make_unique<float[]>(kCount), kCount)); });
}
