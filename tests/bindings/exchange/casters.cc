/* One of the two examples, and a second module in the same file, so that each is compiled once. */
#ifdef WITH_NANOBIND
#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "nanobind/native.cpp"
namespace binder = nanobind;
#define MODULE NB_MODULE
#else
#include <pybind11/stl.h>

#include "pybind11/native.cpp"
namespace binder = pybind11;
#define MODULE PYBIND11_MODULE
#endif

#include <thread>

using tfbuf::View;
using Floats = View<const float, 1>;
using Doubles = View<const double, 1>;

static Floats kept;

MODULE(casters, module) {
  module.def("read", [](const View<const float, 2>& view) { return view; });
  module.def("write", [](View<float, 1> view) {
    view.at(0) = 7;
    return view;
  });
  module.def("scalar", [](View<const int64_t, 0> view) { return view(); });
  module.def("any", [](tfbuf::Handle handle) { return handle; });
  module.def("any_to_numpy", [](tfbuf::Handle handle) { return tfbuf::NumPy(handle); });
  module.def("allocate", [](int64_t size) { return tfbuf::Tensor::allocate(TF_INT8, {size}); });
  module.def("nothing", [] { return tfbuf::Handle(); });

  module.def("keep", [](Floats view) { kept = std::move(view); });
  module.def("first_kept", [] { return kept.at(0); });
  module.def(
      "drop_on_a_thread", [] { std::thread([] { kept = Floats(); }).join(); },
      binder::call_guard<binder::gil_scoped_release>());

  auto exact = [] { return binder::arg("values").noconvert(); };
  module.def("bits", [](Floats, double) { return 32; }, exact(), binder::arg("scale"));
  module.def("bits", [](Doubles, double) { return 64; }, exact(), binder::arg("scale"));
  module.def("kind", [](Floats) { return 32; });
  module.def("kind", [](Doubles) { return 64; });
  module.def("kind", [](double) { return 0; });
  module.def("either", [](std::variant<Floats, Doubles> values) { return values.index(); });
  module.def(
      "maybe", [](std::optional<Floats> view) { return view ? view->size() : -1; },
      binder::arg("view").none());
  module.def("total", [](std::vector<Floats> views) {
    float total = 0;
    for (const Floats& view : views) total += view.at(0);
    return total;
  });
}
