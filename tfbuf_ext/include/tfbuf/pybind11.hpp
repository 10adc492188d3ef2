/* Casters for pybind11 3. A parameter of type tfbuf::View<T, Rank> or tfbuf::Handle takes the array
 * of any framework, and never copies it. A View, Handle or Tensor is returned as a tfbuf.Tensor,
 * and a tfbuf::NumPy as a NumPy array.
 *
 * An array that does not fit raises an error that says why. Mark the parameter with noconvert() to
 * try the next overload instead. */
#ifndef TFBUF_PYBIND11_HPP_
#define TFBUF_PYBIND11_HPP_

#include <pybind11/pybind11.h>

#include "tfbuf/python.hpp"

namespace tfbuf::detail {

struct Pybind11Result {
  template <class Result>
  static pybind11::handle cast(Result&& result, pybind11::return_value_policy, pybind11::handle) {
    PyObject* object = to_python(std::forward<Result>(result));
    if (object == nullptr) throw pybind11::error_already_set();
    return object;
  }
};

template <class Type>
class Pybind11Caster : public Pybind11Result {
 public:
  template <class Wanted>
  using cast_op_type = pybind11::detail::movable_cast_op_type<Wanted>;

  bool load(pybind11::handle source, bool convert) {
    Outcome outcome = argument_.load(source.ptr(), convert);
    if (outcome == Outcome::kRefused) throw pybind11::error_already_set();
    return outcome == Outcome::kTaken;
  }

  operator Type*() { return &argument_.value; }
  operator Type&() { return argument_.value; }
  operator Type&&() && { return std::move(argument_.value); }

 private:
  Argument<Type> argument_;
};

}  // namespace tfbuf::detail

namespace pybind11::detail {

template <class T, int Rank>
struct type_caster<tfbuf::View<T, Rank>> : tfbuf::detail::Pybind11Caster<tfbuf::View<T, Rank>> {
  static constexpr auto name = const_name("typing.Annotated[") +
                               io_name("numpy.typing.ArrayLike", "tfbuf.Tensor") +
                               const_name<std::is_const_v<T>>(", \"", ", \"writable ") +
                               tfbuf::detail::dtype_text<descr, T>() + const_name(" of rank ") +
                               const_name<static_cast<size_t>(Rank)>() + const_name("\"]");
};

template <>
struct type_caster<tfbuf::Handle> : tfbuf::detail::Pybind11Caster<tfbuf::Handle> {
  static constexpr auto name = io_name("numpy.typing.ArrayLike", "tfbuf.Tensor");
};

template <>
struct type_caster<tfbuf::Tensor> : tfbuf::detail::Pybind11Result {
  static constexpr auto name = const_name("tfbuf.Tensor");
};

template <>
struct type_caster<tfbuf::NumPy> : tfbuf::detail::Pybind11Result {
  static constexpr auto name = const_name("numpy.ndarray");
};

}  // namespace pybind11::detail

#endif
