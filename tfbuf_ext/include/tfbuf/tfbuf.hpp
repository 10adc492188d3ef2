/* tfbuf for C++17: types that own the C API's pointers, and a typed view of strided memory.
 *
 * It needs no Python. A call that fails throws tfbuf::Error, and leaks nothing. Nothing here copies
 * elements, except Handle::resolve and the constructor of a Buffer, which say so. */
#ifndef TFBUF_TFBUF_HPP_
#define TFBUF_TFBUF_HPP_

#include <array>
#include <atomic>
#include <complex>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tfbuf/c_api.h"
#include "tfbuf/version.h"

namespace tfbuf {

class Error : public std::runtime_error {
 public:
  Error(TF_Code code, const std::string& message) : std::runtime_error(message), code_(code) {}
  TF_Code code() const noexcept { return code_; }

 private:
  TF_Code code_;
};

/* The dtype of a C++ type. Specialise it for a type of your own:
 *   template <> struct tfbuf::DType<MyHalf> { static constexpr TF_DataType value = TF_HALF; }; */
template <class T, class = void>
struct DType;

template <class T>
struct DType<T, std::enable_if_t<std::is_integral_v<T> && sizeof(T) <= 8>> {
  static constexpr TF_DataType pick(TF_DataType if_signed, TF_DataType if_unsigned) {
    return std::is_signed_v<T> ? if_signed : if_unsigned;
  }
  static constexpr TF_DataType value = std::is_same_v<T, bool> ? TF_BOOL
                                       : sizeof(T) == 1        ? pick(TF_INT8, TF_UINT8)
                                       : sizeof(T) == 2        ? pick(TF_INT16, TF_UINT16)
                                       : sizeof(T) == 4        ? pick(TF_INT32, TF_UINT32)
                                                               : pick(TF_INT64, TF_UINT64);
};
template <>
struct DType<float> : std::integral_constant<TF_DataType, TF_FLOAT> {};
template <>
struct DType<double> : std::integral_constant<TF_DataType, TF_DOUBLE> {};
template <>
struct DType<std::complex<float>> : std::integral_constant<TF_DataType, TF_COMPLEX64> {};
template <>
struct DType<std::complex<double>> : std::integral_constant<TF_DataType, TF_COMPLEX128> {};

template <class T>
inline constexpr TF_DataType dtype_of = DType<std::remove_cv_t<T>>::value;

/* The name that Python gives a dtype, such as "float32". */
constexpr std::string_view dtype_name(TF_DataType dtype) {
  // clang-format off
  constexpr std::string_view names[] = {
      "invalid", "float32", "float64", "int32", "uint8", "int16", "int8", "string", "complex64",
      "int64", "bool", "qint8", "quint8", "qint32", "bfloat16", "qint16", "quint16", "uint16",
      "complex128", "float16", "resource", "variant", "uint32", "uint64", "float8_e5m2",
      "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz", "int4", "uint4",
      "int2", "uint2", "float4_e2m1fn"};
  // clang-format on
  return names[static_cast<size_t>(dtype) < std::size(names) ? dtype : 0];
}

/* A shape or strides, as an argument: `{height, width}` in any integer types, or a std::vector or
 * std::array of int64_t, which is borrowed. */
class Dims {
 public:
  template <class... Integer, class = std::enable_if_t<(std::is_integral_v<Integer> && ...)>>
  Dims(Integer... values) noexcept : size_(sizeof...(values)) {
    static_assert(sizeof...(values) <= std::extent_v<decltype(listed_)>, "pass a std::vector");
    [[maybe_unused]] int64_t* next = listed_;
    ((*next++ = static_cast<int64_t>(values)), ...);
  }
  Dims(const std::vector<int64_t>& values) noexcept
      : data_(values.data()), size_(static_cast<int>(values.size())) {}
  template <size_t Size>
  Dims(const std::array<int64_t, Size>& values) noexcept : data_(values.data()), size_(Size) {}
  Dims(const Dims&) = delete;

  /* Borrowed for as long as this object lives. */
  const int64_t* data() const noexcept { return size_ == 0 ? nullptr : data_; }
  int size() const noexcept { return size_; }

 private:
  int64_t listed_[8];
  const int64_t* data_ = listed_;
  int size_;
};

namespace detail {

[[noreturn]] inline void throw_last_error(TF_Code code = TF_INVALID_ARGUMENT) {
  throw Error(code, TFBUF_LastError());
}

/* What the four owning types share. One that has been moved from, or released, is empty. */
template <class Struct, void (*Delete)(Struct*)>
class Owned {
 public:
  Owned() noexcept = default;
  /* Consumes `pointer`. NULL gives an empty object. */
  explicit Owned(Struct* pointer) noexcept : pointer_(pointer) {}
  Owned(Owned&& other) noexcept : pointer_(other.release()) {}
  Owned& operator=(Owned&& other) noexcept {
    Owned previous(std::exchange(pointer_, other.release()));
    return *this;
  }
  ~Owned() {
    if (pointer_ != nullptr) Delete(pointer_);
  }

  /* Borrowed for as long as this object holds it. */
  Struct* get() const noexcept { return pointer_; }
  /* Returns the pointer, which the caller then owns. */
  [[nodiscard]] Struct* release() noexcept { return std::exchange(pointer_, nullptr); }
  explicit operator bool() const noexcept { return pointer_ != nullptr; }

 private:
  Struct* pointer_ = nullptr;
};

}  // namespace detail

/* Owns a TF_Status. Pass get() to a C call, and then call check(). */
class Status : public detail::Owned<TF_Status, TF_DeleteStatus> {
 public:
  using Owned::Owned;
  Status() : Owned(TF_NewStatus()) {
    if (!*this) throw std::bad_alloc();
  }

  TF_Code code() const noexcept { return TF_GetCode(get()); }
  bool ok() const noexcept { return code() == TF_OK; }
  std::string message() const { return TF_Message(get()); }
  void check() const {
    if (!ok()) throw Error(code(), message());
  }
};

/* Owns a TF_Buffer. */
class Buffer : public detail::Owned<TF_Buffer, TF_DeleteBuffer> {
 public:
  using Owned::Owned;
  /* A buffer with no bytes, for a C call to fill. */
  Buffer() : Owned(TF_NewBuffer()) {
    if (!*this) throw std::bad_alloc();
  }
  /* Copies `bytes`. */
  explicit Buffer(std::string_view bytes)
      : Owned(bytes.empty() ? TF_NewBuffer() : TF_NewBufferFromString(bytes.data(), bytes.size())) {
    if (!*this) throw std::bad_alloc();
  }

  /* Borrowed for as long as the buffer lives. */
  std::string_view bytes() const noexcept {
    if (!*this) return {};
    return {static_cast<const char*>(get()->data), get()->length};
  }
};

/* Owns a TF_Tensor, which is compact and on the host. */
class Tensor : public detail::Owned<TF_Tensor, TF_DeleteTensor> {
 public:
  using Owned::Owned;

  /* New, 64-byte aligned memory. Numbers start uninitialised, and strings start empty. */
  static Tensor allocate(TF_DataType dtype, const Dims& shape) {
    size_t element_size = dtype == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(dtype);
    if (element_size == 0) {
      throw Error(TF_INVALID_ARGUMENT, "no tensor can have dtype " + std::to_string(dtype));
    }
    int64_t begin, end;
    if (!TFBUF_ByteExtent(shape.data(), nullptr, shape.size(), element_size, &begin, &end,
                          nullptr)) {
      detail::throw_last_error();
    }
    Tensor tensor(TF_AllocateTensor(dtype, shape.data(), shape.size(), static_cast<size_t>(end)));
    if (!tensor) detail::throw_last_error(TF_RESOURCE_EXHAUSTED);
    return tensor;
  }

  /* For an empty object, these give what the C calls give for NULL. */
  TF_DataType dtype() const noexcept { return TF_TensorType(get()); }
  int rank() const noexcept { return TF_NumDims(get()); }
  int64_t size() const noexcept { return TF_TensorElementCount(get()); }
  bool read_only() const noexcept { return TFBUF_TensorIsReadOnly(get()); }
  /* Borrowed for as long as anything that shares the memory lives. */
  void* data() const noexcept { return TF_TensorData(get()); }

  int64_t shape(int axis) const {
    int64_t length = TF_Dim(get(), axis);
    if (length < 0) detail::throw_last_error();
    return length;
  }
};

/* Owns one reference to a TFE_TensorHandle, which has any strides and device. A copy of a Handle
 * shares the memory. */
class Handle : public detail::Owned<TFE_TensorHandle, TFE_DeleteTensorHandle> {
 public:
  using Owned::Owned;
  Handle() noexcept = default;
  Handle(Handle&&) noexcept = default;
  Handle(const Handle& other) noexcept
      : Owned(other ? TFE_TensorHandleCopySharingTensor(other.get(), nullptr) : nullptr) {}
  Handle& operator=(Handle other) noexcept {
    Owned::operator=(std::move(other));
    return *this;
  }
  /* Shares the tensor's memory. */
  Handle(const Tensor& tensor) : Owned(TFE_NewTensorHandle(tensor.get(), nullptr)) {
    if (!*this) detail::throw_last_error();
  }

  /* Takes a new reference to the borrowed `handle`. */
  static Handle share(TFE_TensorHandle* handle) {
    Handle shared(TFE_TensorHandleCopySharingTensor(handle, nullptr));
    if (!shared) detail::throw_last_error();
    return shared;
  }

  /* Shares compact memory, and makes a counted copy of any other. */
  Tensor resolve() const {
    Status status;
    Tensor tensor(TFE_TensorHandleResolve(get(), status.get()));
    status.check();
    return tensor;
  }

  /* For an empty object, these give what the C calls give for NULL. */
  TF_DataType dtype() const noexcept { return TFE_TensorHandleDataType(get()); }
  int rank() const noexcept { return TFE_TensorHandleNumDims(get(), nullptr); }
  int64_t size() const noexcept { return TFE_TensorHandleNumElements(get(), nullptr); }
  bool read_only() const noexcept { return TFBUF_HandleIsReadOnly(get()); }
  /* The element whose indices are all zero, borrowed for as long as the handle lives. */
  void* data() const noexcept { return TFBUF_HandleData(get()); }

  int64_t shape(int axis) const {
    int64_t length = TFE_TensorHandleDim(get(), axis, nullptr);
    if (length < 0) detail::throw_last_error();
    return length;
  }
  /* In elements. */
  int64_t stride(int axis) const {
    shape(axis);  // checks the axis
    return TFBUF_HandleStrides(get())[axis];
  }
};

namespace detail {

template <class T>
void check_extent(size_t count, const Dims& shape, const Dims& strides) {
  if (strides.size() != 0 && strides.size() != shape.size()) {
    throw Error(TF_INVALID_ARGUMENT, "a shape of rank " + std::to_string(shape.size()) +
                                         " cannot have " + std::to_string(strides.size()) +
                                         " strides");
  }
  if (count > SIZE_MAX / sizeof(T)) {
    throw Error(TF_INVALID_ARGUMENT, "no buffer can have " + std::to_string(count) + " elements");
  }
}

/* Whether an owner is a standard container of numbers, which can keep only its own elements. */
template <class Owner>
inline constexpr bool holds_numbers = false;
template <class T, class Allocator>
inline constexpr bool holds_numbers<std::vector<T, Allocator>> =
    std::is_trivially_copyable_v<T> && !std::is_same_v<T, bool>;
template <class T, size_t Size>
inline constexpr bool holds_numbers<std::array<T, Size>> = std::is_trivially_copyable_v<T>;
template <class T, class Traits, class Allocator>
inline constexpr bool holds_numbers<std::basic_string<T, Traits, Allocator>> = true;

/* A copy of a container has other elements, and so has a moved std::array or short string. */
template <class Container>
void check_inside(const void* data, size_t nbytes, const Container& owner) {
  size_t offset = reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(owner.data());
  size_t length = owner.size() * sizeof(typename Container::value_type);
  if (nbytes == 0 || (offset <= length && nbytes <= length - offset)) return;
  throw Error(TF_INVALID_ARGUMENT,
              "the elements do not lie in the owner that is kept: pass a vector with std::move, "
              "and a string or std::array in a smart pointer");
}

/* Consumes `data` and `arg`, on failure too. */
template <class T>
Handle wrap_strided(T* data, size_t count, const Dims& shape, const Dims& strides,
                    TFBUF_Deallocator deallocator, void* arg) {
  Handle handle(TFBUF_WrapStrided(dtype_of<T>, shape.data(), strides.data(), shape.size(),
                                  const_cast<std::remove_cv_t<T>*>(data), count * sizeof(T), 0,
                                  std::is_const_v<T>, deallocator, arg, nullptr));
  if (!handle) throw_last_error();
  return handle;
}

}  // namespace detail

/* Returns a handle over the `count` elements at `data`, and keeps `owner` until the last tensor
 * over them goes. `data` is borrowed from `owner`, which is any movable object, and is destroyed on
 * the thread that drops that tensor, or at once on failure. A pointer to const gives read-only
 * memory. Strides count elements, and none means row-major.
 *
 * `owner` is moved or copied only once the call has begun, so the other arguments may read it. */
template <class T, class Owner>
Handle wrap(T* data, size_t count, Owner&& owner, const Dims& shape, const Dims& strides = {}) {
  using Kept = std::decay_t<Owner>;
  static_assert(!std::is_pointer_v<Kept>, "a raw pointer owns nothing: pass a smart pointer");
  Kept taken(std::forward<Owner>(owner));  // first, so that it goes even if memory runs out
  auto kept = std::make_unique<Kept>(std::move(taken));
  detail::check_extent<T>(count, shape, strides);
  if constexpr (detail::holds_numbers<Kept>) detail::check_inside(data, count * sizeof(T), *kept);
  auto destroy = [](void*, size_t, void* arg) { delete static_cast<Kept*>(arg); };
  return detail::wrap_strided(data, count, shape, strides, destroy, kept.release());
}

/* Hands over a vector's elements. Consumes `values`, on failure too. */
template <class T, class Allocator>
Handle adopt(std::vector<T, Allocator>&& values, const Dims& shape, const Dims& strides = {}) {
  static_assert(!std::is_same_v<T, bool>, "std::vector<bool> holds bits: use a unique_ptr");
  T* data = values.data();
  size_t count = values.size();
  return wrap(data, count, std::move(values), shape, strides);
}

/* Hands over a vector's elements, as one axis. */
template <class T, class Allocator>
Handle adopt(std::vector<T, Allocator>&& values) {
  return adopt(std::move(values), {values.size()});
}

/* Hands over the `count` elements of a unique_ptr. Consumes `values`, on failure too. */
template <class T, class Deleter>
Handle adopt(std::unique_ptr<T, Deleter> values, size_t count, const Dims& shape,
             const Dims& strides = {}) {
  using Element = std::remove_extent_t<T>;
  if constexpr (std::is_same_v<Deleter, std::default_delete<T>>) {
    // The address is all that there is to keep, which saves an allocation.
    detail::check_extent<Element>(count, shape, strides);
    auto destroy = [](void* data, size_t, void*) { Deleter()(static_cast<Element*>(data)); };
    return detail::wrap_strided(values.release(), count, shape, strides, destroy, nullptr);
  } else {
    Element* data = values.get();
    return wrap(data, count, std::move(values), shape, strides);
  }
}

/* Hands over the `count` elements of a unique_ptr, as one axis. */
template <class T, class Deleter>
Handle adopt(std::unique_ptr<T, Deleter> values, size_t count) {
  return adopt(std::move(values), count, {count});
}

namespace detail {

/* Memory that a view is asked to cover. The pointers are borrowed. */
struct Layout {
  void* data;
  const int64_t* shape;
  const int64_t* strides;
  TF_DataType dtype;
  int rank;
  bool read_only;
  const char* device;  // NULL for the host
  int device_index;
};

inline Layout layout_of(const Handle& handle) {
  TFE_TensorHandle* pointer = handle.get();
  const char* device = TFE_TensorHandleDeviceType(pointer, nullptr);
  if (device == nullptr) throw_last_error();
  return {handle.data(),
          TFBUF_HandleDims(pointer),
          TFBUF_HandleStrides(pointer),
          handle.dtype(),
          handle.rank(),
          handle.read_only(),
          std::strcmp(device, "CPU") == 0 ? nullptr : device,
          TFE_TensorHandleDeviceID(pointer, nullptr)};
}

/* What a view asks of its memory. */
struct Needs {
  TF_DataType dtype;
  int rank;
  size_t alignment;
  bool writable;

  bool is_aligned(const Layout& got) const noexcept {
    if (reinterpret_cast<uintptr_t>(got.data) % alignment == 0) return true;
    return TFBUF_ElementCount(got.shape, got.rank, nullptr) == 0;
  }

  bool are_met_by(const Layout& got) const noexcept {
    return got.dtype == dtype && got.rank == rank && got.device == nullptr &&
           !(writable && got.read_only) && is_aligned(got);
  }

  std::string mismatch(const Layout& got) const {
    std::string text = writable ? "expected writable " : "expected ";
    text.append(dtype_name(dtype)).append(" of rank " + std::to_string(rank) + " on the CPU");
    if (!is_aligned(got)) text += ", aligned to " + std::to_string(alignment) + " bytes";
    text += writable && got.read_only ? ", but got read-only " : ", but got ";
    text.append(dtype_name(got.dtype)).append(" of shape (");
    for (int axis = 0; axis < got.rank; axis++) {
      text += (axis == 0 ? "" : ", ") + std::to_string(got.shape[axis]);
    }
    text += got.rank == 1 ? ",)" : ")";
    if (got.device != nullptr) {
      text.append(" on ").append(got.device).append(":" + std::to_string(got.device_index));
    }
    if (!is_aligned(got)) {
      size_t excess = reinterpret_cast<uintptr_t>(got.data) % alignment;
      text += " at an address that is " + std::to_string(excess) + " past a multiple of " +
              std::to_string(alignment);
    }
    return text;
  }
};

/* Keeps the memory of a view and its copies alive. It holds a handle, or else a NumPy array, for
 * which making a handle would cost more than the rest of a call from Python. */
struct Keeper {
  std::atomic<long> references{1};
  Handle handle;
  void* array = nullptr;  // owned
  TFBUF_Deallocator release_array = nullptr;

  ~Keeper() {
    if (array != nullptr) release_array(nullptr, 0, array);
  }
};

inline void drop_keeper(Keeper* keeper) {
  if (keeper->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete keeper;
}

class SharedKeeper : public Owned<Keeper, drop_keeper> {
 public:
  using Owned::Owned;
  SharedKeeper() noexcept = default;
  SharedKeeper(SharedKeeper&&) noexcept = default;
  SharedKeeper(const SharedKeeper& other) noexcept : Owned(other.get()) {
    if (*this) get()->references.fetch_add(1, std::memory_order_relaxed);
  }
  SharedKeeper& operator=(SharedKeeper other) noexcept {
    Owned::operator=(std::move(other));
    return *this;
  }
};

template <class Value>
class Argument;

}  // namespace detail

/* Host memory of a known element type and rank, with any strides. T is const unless you write.
 *
 * A view keeps its memory alive, so it can be stored, copied and destroyed on any thread. */
template <class T, int Rank>
class View {
  static_assert(0 <= Rank && Rank <= TFBUF_MAX_RANK, "no tensor can have this rank");
  static_assert(dtype_of<T> != TF_STRING, "use TF_StringCopy and its kin for strings");

 public:
  using Shape = std::array<int64_t, Rank>;

  /* A view of nothing, to assign to. */
  View() noexcept = default;

  /* Throws unless the dtype and rank match, the memory is on the host and aligned for T, and it is
   * writable or T is const. */
  explicit View(Handle handle) {
    detail::Layout layout = detail::layout_of(handle);
    if (!needs.are_met_by(layout)) throw Error(TF_INVALID_ARGUMENT, needs.mismatch(layout));
    keeper_ = detail::SharedKeeper(new detail::Keeper);
    keeper_.get()->handle = std::move(handle);
    cover(layout);
  }

  /* A view that writes can stand for one that only reads. */
  template <class Other, class = std::enable_if_t<std::is_same_v<const Other, T>>>
  View(const View<Other, Rank>& other) noexcept
      : data_(other.data_),
        shape_(other.shape_),
        strides_(other.strides_),
        keeper_(other.keeper_) {}

  /* A view of new, compact memory, which starts uninitialised. */
  static View allocate(const Dims& shape) { return View(Tensor::allocate(dtype_of<T>, shape)); }

  /* One element. The indices are not checked. */
  template <class... Index>
  T& operator()(Index... indices) const noexcept {
    static_assert(sizeof...(indices) == Rank, "give one index for each axis");
    static_assert((std::is_integral_v<Index> && ...), "indices must be integers");
    int64_t offset = 0;
    [[maybe_unused]] size_t axis = 0;
    ((offset += static_cast<int64_t>(indices) * strides_[axis++]), ...);
    return data_[offset];
  }

  /* One element. Throws std::out_of_range for an index that is outside its axis. */
  template <class... Index>
  T& at(Index... indices) const {
    if (!keeper_) throw std::out_of_range("the view is of nothing");
    [[maybe_unused]] size_t axis = 0;
    (check_index(axis++, static_cast<int64_t>(indices)), ...);
    return (*this)(indices...);
  }

  /* The element whose indices are all zero, borrowed for as long as the view lives. */
  T* data() const noexcept { return data_; }
  const Shape& shape() const noexcept { return shape_; }
  int64_t shape(int axis) const { return shape_.at(static_cast<size_t>(axis)); }
  /* In elements. */
  const Shape& strides() const noexcept { return strides_; }
  int64_t stride(int axis) const { return strides_.at(static_cast<size_t>(axis)); }

  int64_t size() const noexcept {
    uint64_t count = keeper_ ? 1 : 0;
    for (int64_t length : shape_) count *= static_cast<uint64_t>(length);
    return static_cast<int64_t>(count);
  }
  /* Whether the elements are data()[0] to data()[size() - 1], in row-major order. */
  bool is_compact() const noexcept { return TFBUF_IsCompact(shape_.data(), strides_.data(), Rank); }

  /* A handle over the same elements. It is the one that the view was made from, if there is one. */
  Handle handle() const {
    if (!keeper_) throw Error(TF_INVALID_ARGUMENT, "the view is of nothing");
    if (keeper_.get()->handle) return keeper_.get()->handle;
    int64_t begin = 0, end = 0;
    TFBUF_ByteExtent(shape_.data(), strides_.data(), Rank, sizeof(T), &begin, &end, nullptr);
    char* first = reinterpret_cast<char*>(const_cast<std::remove_cv_t<T>*>(data_));
    auto drop = [](void*, size_t, void* kept) {
      detail::drop_keeper(static_cast<detail::Keeper*>(kept));
    };
    Handle handle(TFBUF_WrapStrided(dtype_of<T>, shape_.data(), strides_.data(), Rank,
                                    first + begin, static_cast<size_t>(end - begin),
                                    static_cast<size_t>(-begin), std::is_const_v<T>, drop,
                                    detail::SharedKeeper(keeper_).release(), nullptr));
    if (!handle) detail::throw_last_error();
    return handle;
  }

 private:
  template <class, int>
  friend class View;
  friend class detail::Argument<View>;

  static constexpr detail::Needs needs{dtype_of<T>, Rank, alignof(T), !std::is_const_v<T>};

  void cover(const detail::Layout& layout) noexcept {
    data_ = static_cast<T*>(layout.data);
    for (int axis = 0; axis < Rank; axis++) {
      shape_[axis] = layout.shape[axis];
      strides_[axis] = layout.strides[axis];
    }
  }

  void check_index(size_t axis, int64_t index) const {
    if (0 <= index && index < shape_[axis]) return;
    throw std::out_of_range("index " + std::to_string(index) + " is outside axis " +
                            std::to_string(axis) + ", of size " + std::to_string(shape_[axis]));
  }

  T* data_ = nullptr;
  Shape shape_{};
  Shape strides_{};
  detail::SharedKeeper keeper_;
};

}  // namespace tfbuf

#endif
