/* What the casters for nanobind and pybind11 share. Include tfbuf/nanobind.hpp or
 * tfbuf/pybind11.hpp, and not this file. */
#ifndef TFBUF_PYTHON_HPP_
#define TFBUF_PYTHON_HPP_

#include "tfbuf/python.h"
#include "tfbuf/tfbuf.hpp"

namespace tfbuf {

/* A result that reaches Python as a NumPy array over the same memory, and not as a tfbuf.Tensor. */
struct NumPy {
  NumPy(Handle result) noexcept : handle(std::move(result)) {}
  NumPy(const Tensor& result) : handle(result) {}
  template <class T, int Rank>
  NumPy(const View<T, Rank>& result) : handle(result.handle()) {}

  Handle handle;
};

namespace detail {

/* Everything below needs the GIL. A PyObject* is borrowed as an argument, and owned as a result. */

enum class Outcome {
  kTaken,
  kPassed,  // on to the next overload, with no exception
  kRefused  // a Python exception says why
};

/* `explain` is false while an overload is only being tried. */
inline Outcome outcome_of_failure(bool explain) {
  if (!explain && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
  return PyErr_Occurred() ? Outcome::kRefused : Outcome::kPassed;
}

/* Turns one argument of a call into a Value, with no copy. */
template <>
class Argument<Handle> {
 public:
  Outcome load(PyObject* source, bool explain) noexcept {
    const TFBUF_PythonTable* table = tfbuf_python_table();
    if (table == nullptr) return Outcome::kRefused;
    value = Handle(table->handle_from_argument(source, TFBUF_READ_NO_COPY));
    return value ? Outcome::kTaken : outcome_of_failure(explain);
  }

  Handle value;
};

/* One keeper that the last call left, so that the next need not allocate. */
inline Keeper*& spare_keeper() noexcept {
#ifdef Py_GIL_DISABLED
  static thread_local Keeper* spare;
#else
  static Keeper* spare;
#endif
  return spare;
}

template <class T, int Rank>
class Argument<View<T, Rank>> {
 public:
  Argument() = default;
  Argument(Argument&&) = default;
  ~Argument() { let_go(); }

  Outcome load(PyObject* source, bool explain) {
    const TFBUF_PythonTable* table = tfbuf_python_table();
    if (table == nullptr) return Outcome::kRefused;
    let_go();
    constexpr Needs needs = View<T, Rank>::needs;
    constexpr TFBUF_Access access = needs.writable ? TFBUF_WRITE : TFBUF_READ_NO_COPY;
    void* data = table->plain_array_data(source, access, needs.dtype, Rank, value.shape_.data(),
                                         value.strides_.data());
    if (data == nullptr || reinterpret_cast<uintptr_t>(data) % alignof(T) != 0) {
      return load_handle(Handle(table->handle_from_argument(source, access)), explain, table);
    }
    value.data_ = static_cast<T*>(data);
    keep_array(source, table);
    return Outcome::kTaken;
  }

  View<T, Rank> value;

 private:
  void keep_array(PyObject* array, const TFBUF_PythonTable* table) {
    Keeper* keeper = std::exchange(spare_keeper(), nullptr);
    if (keeper == nullptr) keeper = new Keeper;
    Py_INCREF(array);
    keeper->array = array;
    keeper->release_array = table->release_object;
    keeper->references.store(2, std::memory_order_relaxed);
    value.keeper_ = SharedKeeper(keeper);
    array_keeper_ = SharedKeeper(keeper);
  }

  Outcome load_handle(Handle handle, bool explain, const TFBUF_PythonTable* table) {
    constexpr Needs needs = View<T, Rank>::needs;
    if (!handle) return outcome_of_failure(explain);
    Layout layout = layout_of(handle);
    if (!needs.are_met_by(layout)) {
      if (!explain) return Outcome::kPassed;
      table->refuse_argument(needs.mismatch(layout).c_str());
      return Outcome::kRefused;
    }
    value = View<T, Rank>(std::move(handle));
    return Outcome::kTaken;
  }

  /* A view may end on any thread, but this runs with the GIL, where a release is cheapest. */
  void let_go() noexcept {
    if (!array_keeper_) return;
    Keeper* keeper = array_keeper_.get();
    long ours = value.keeper_.get() == keeper ? 2 : 1;
    if (keeper->references.load(std::memory_order_acquire) != ours) {
      array_keeper_ = SharedKeeper();
      return;
    }
    if (ours == 2) (void)value.keeper_.release();
    (void)array_keeper_.release();
    auto* array = static_cast<PyObject*>(std::exchange(keeper->array, nullptr));
    delete std::exchange(spare_keeper(), keeper);
    Py_DECREF(array);
  }

  SharedKeeper array_keeper_;
};

inline PyObject* to_python(Handle handle) noexcept {
  if (handle) return TFBUF_HandleToPython(handle.release());
  PyErr_SetString(PyExc_ValueError, "the result holds no tensor");
  return nullptr;
}

inline PyObject* to_python(NumPy result) noexcept {
  if (!result.handle) return to_python(Handle());
  return TFBUF_HandleToNumPy(result.handle.release());
}

inline PyObject* to_python(const Tensor& tensor) noexcept {
  return to_python(Handle(TFE_NewTensorHandle(tensor.get(), nullptr)));
}

template <class T, int Rank>
PyObject* to_python(const View<T, Rank>& view) noexcept {
  try {
    return to_python(view.handle());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
    return nullptr;
  }
}

/* A dtype's name as a constant `Text<length>`, for the signature that a function shows. */
template <template <size_t, class...> class Text, TF_DataType Code, size_t... Index>
constexpr auto dtype_text(std::index_sequence<Index...>) {
  constexpr char letters[] = {dtype_name(Code)[Index]..., '\0'};
  return Text<sizeof...(Index)>(letters);
}

template <template <size_t, class...> class Text, class T>
constexpr auto dtype_text() {
  return dtype_text<Text, dtype_of<T>>(std::make_index_sequence<dtype_name(dtype_of<T>).size()>());
}

}  // namespace detail
}  // namespace tfbuf

#endif
