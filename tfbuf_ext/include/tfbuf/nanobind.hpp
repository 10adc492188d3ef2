/* Casters for nanobind. A parameter of type tfbuf::View<T, Rank> or tfbuf::Handle takes the array
 * of any framework, and never copies it. A View, Handle or Tensor is returned as a tfbuf.Tensor,
 * and a tfbuf::NumPy as a NumPy array.
 *
 * An array that does not fit raises an error that says why. Mark the parameter with noconvert() to
 * try the next overload instead. */
#ifndef TFBUF_NANOBIND_HPP_
#define TFBUF_NANOBIND_HPP_

#include <nanobind/nanobind.h>

#include "tfbuf/python.hpp"

namespace tfbuf::detail {

template <class Type>
struct NanobindResult {
  using Value = Type;

  template <class Result>
  static nanobind::handle from_cpp(Result&& result, nanobind::rv_policy,
                                   nanobind::detail::cleanup_list*) noexcept {
    return to_python(std::forward<Result>(result));
  }
};

template <class Type>
class NanobindCaster : public NanobindResult<Type> {
 public:
  template <class Wanted>
  using Cast = nanobind::detail::movable_cast_t<Wanted>;

  /* This may not throw, so a refusal waits until the call asks for the value. */
  bool from_python(nanobind::handle source, uint32_t flags,
                   nanobind::detail::cleanup_list*) noexcept {
    bool convert = flags & static_cast<uint32_t>(nanobind::detail::cast_flags::convert);
    refusal_.reset();
    try {
      Outcome outcome = argument_.load(source.ptr(), convert);
      if (outcome != Outcome::kRefused) return outcome == Outcome::kTaken;
      refusal_ = std::make_unique<nanobind::python_error>();
    } catch (const std::exception&) {  // out of memory
      PyErr_Clear();
      return false;
    }
    return true;
  }

  /* Containers ask this first, and so never meet the exception. */
  template <class Wanted>
  bool can_cast() const noexcept {
    return refusal_ == nullptr;
  }

  explicit operator Type*() { return &value(); }
  explicit operator Type&() { return value(); }
  explicit operator Type&&() { return std::move(value()); }

 private:
  Type& value() {
    if (refusal_ != nullptr) throw std::move(*refusal_);
    return argument_.value;
  }

  Argument<Type> argument_;
  std::unique_ptr<nanobind::python_error> refusal_;
};

}  // namespace tfbuf::detail

namespace nanobind::detail {

template <class T, int Rank>
struct type_caster<tfbuf::View<T, Rank>> : tfbuf::detail::NanobindCaster<tfbuf::View<T, Rank>> {
  static constexpr auto Name = const_name("typing.Annotated[") +
                               io_name("numpy.typing.ArrayLike", "tfbuf.Tensor") +
                               const_name<std::is_const_v<T>>(", \"", ", \"writable ") +
                               tfbuf::detail::dtype_text<descr, T>() + const_name(" of rank ") +
                               const_name<static_cast<size_t>(Rank)>() + const_name("\"]");
};

template <>
struct type_caster<tfbuf::Handle> : tfbuf::detail::NanobindCaster<tfbuf::Handle> {
  static constexpr auto Name = io_name("numpy.typing.ArrayLike", "tfbuf.Tensor");
};

template <>
struct type_caster<tfbuf::Tensor> : tfbuf::detail::NanobindResult<tfbuf::Tensor> {
  static constexpr auto Name = const_name("tfbuf.Tensor");
};

template <>
struct type_caster<tfbuf::NumPy> : tfbuf::detail::NanobindResult<tfbuf::NumPy> {
  static constexpr auto Name = const_name("numpy.ndarray");
};

}  // namespace nanobind::detail

#endif
