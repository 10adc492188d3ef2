/* tfbuf/tfbuf.hpp, with no Python. It prints the name of each dtype, for the test to compare. */
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "tfbuf/tfbuf.hpp"

using tfbuf::Handle;
using tfbuf::Tensor;
using tfbuf::View;

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define THROWS(text, ...) throws(text, [&] { (void)(__VA_ARGS__); }, __LINE__)

static void check(bool holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, what);
  exit(1);
}

template <class Call>
static void throws(const char* text, Call call, int line) {
  try {
    call();
  } catch (const std::exception& error) {
    return check(strstr(error.what(), text) != nullptr, error.what(), line);
  }
  check(false, "nothing was thrown", line);
}

struct Half {
  uint16_t bits;
};
template <>
struct tfbuf::DType<Half> {
  static constexpr TF_DataType value = TF_HALF;
};

static_assert(tfbuf::dtype_of<const long long> == TF_INT64 && tfbuf::dtype_of<bool> == TF_BOOL);
static_assert(tfbuf::dtype_of<uint16_t> == TF_UINT16 && tfbuf::dtype_of<int8_t> == TF_INT8);
static_assert(tfbuf::dtype_of<std::complex<float>> == TF_COMPLEX64);
static_assert(!std::is_copy_constructible_v<Tensor> && !std::is_copy_assignable_v<tfbuf::Status>);
static_assert(std::is_convertible_v<View<int, 1>, View<const int, 1>>);
static_assert(!std::is_constructible_v<View<int, 1>, View<const int, 1>>);

static int deletions;
struct CountingDelete {
  void operator()(const float* data) const {
    deletions++;
    delete[] data;
  }
};

static std::unique_ptr<float[], CountingDelete> six_floats() {
  return std::unique_ptr<float[], CountingDelete>(new float[6]{0, 1, 2, 3, 4, 5});
}

static void statuses_and_buffers() {
  tfbuf::Status status;
  status.check();
  TF_SetStatus(status.get(), TF_NOT_FOUND, "lost");
  tfbuf::Status moved = std::move(status);
  CHECK(!status && !moved.ok() && moved.code() == TF_NOT_FOUND);
  THROWS("lost", moved.check());

  CHECK(tfbuf::Buffer().bytes().empty() && tfbuf::Buffer(std::string_view()).bytes().empty());
  tfbuf::Buffer buffer(std::string_view("a\0b", 3));
  buffer = tfbuf::Buffer(buffer.release());
  CHECK(buffer.bytes() == std::string_view("a\0b", 3));
}

static void tensors_and_handles() {
  Tensor tensor = Tensor::allocate(TF_INT32, {2, size_t{3}});
  CHECK(tensor.rank() == 2 && tensor.shape(1) == 3 && tensor.size() == 6 && !tensor.read_only());
  Handle handle = tensor, copy;
  copy = handle;
  Handle& same = handle;
  handle = std::move(same);
  tensor = Tensor::allocate(TF_STRING, std::vector<int64_t>{4});
  CHECK(copy.get() == handle.get() && handle.dtype() == TF_INT32 && handle.stride(0) == 3);
  CHECK(Handle::share(handle.get()).resolve().data() == handle.data());
  CHECK(Tensor::allocate(TF_FLOAT, {}).rank() == 0);

  THROWS("no dimension 2", handle.stride(2));
  THROWS("-1", tensor.shape(-1));
  THROWS("negative", Tensor::allocate(TF_FLOAT, {-1}));
  THROWS("dtype 20", Tensor::allocate(TF_RESOURCE, {1}));
  THROWS("out of memory", Tensor::allocate(TF_UINT8, {int64_t{1} << 60}));
  THROWS("NULL", Handle(Tensor()));
  THROWS("NULL", Handle::share(nullptr));
  THROWS("NULL", Handle().resolve());
}

static void handing_over() {
  std::vector<double> values{1, 2, 3, 4};
  const double* address = values.data();
  Handle matrix = tfbuf::adopt(std::move(values), {2, 2});
  CHECK(matrix.data() == address && values.empty() && View<double, 2>(matrix)(1, 0) == 3);
  CHECK(tfbuf::adopt(std::vector<int>(5)).shape(0) == 5);
  CHECK(View<int, 1>(tfbuf::adopt(std::vector<int>())).size() == 0);
  CHECK(tfbuf::adopt(std::unique_ptr<const int[]>(new int[2]()), 2).read_only());

  View<const float, 2> padded(tfbuf::adopt(six_floats(), 6, {2, 2}, {4, 1}));
  CHECK(padded(1, 1) == 5 && !padded.is_compact() && padded.stride(0) == 4 && deletions == 0);
  std::thread([view = std::move(padded)] { CHECK(view.at(1, 0) == 4); }).join();
  CHECK(deletions == 1);

  THROWS("too short", tfbuf::adopt(six_floats(), 6, {7}));
  THROWS("too short", tfbuf::adopt(six_floats(), 6, {2, 3}, {4, 1}));
  THROWS("rank 2 cannot have 1 strides", tfbuf::adopt(six_floats(), 6, {2, 3}, {1}));
  THROWS("no buffer", tfbuf::adopt(six_floats(), SIZE_MAX / 4 + 2, {1}));
  CHECK(deletions == 5);
  THROWS("too short", tfbuf::adopt(std::make_unique<int[]>(2), 2, {3}));
  THROWS("1 strides", tfbuf::adopt(std::make_unique<int[]>(2), 2, {1, 2}, {1}));
  CHECK(View<int, 0>(tfbuf::adopt(std::make_unique<int>(4), 1, {}))() == 4);
  THROWS("NULL", tfbuf::adopt(std::unique_ptr<float[]>(), 3));

  auto shared = std::make_shared<std::array<Half, 2>>();
  Handle halves = tfbuf::wrap(shared->data(), 2, shared, {2});
  CHECK(halves.dtype() == TF_HALF && shared.use_count() == 2);
  halves = Handle();
  CHECK(shared.use_count() == 1);
}

static void owners() {
  // The move must wait until the other arguments have been read.
  auto pointer = std::make_unique<int[]>(2);
  int* address = pointer.get();
  CHECK(tfbuf::wrap(pointer.get(), 2, std::move(pointer), {2}).data() == address && !pointer);
  std::vector<int> values(3);
  CHECK(tfbuf::wrap(values.data(), values.size(), std::move(values), {3}).size() == 3);

  std::vector<int> copied(3);
  std::array<int, 3> inside{};
  std::string brief = "brief", lengthy(100, 'a');
  THROWS("do not lie in the owner", tfbuf::wrap(copied.data(), 3, copied, {3}));
  THROWS("do not lie in the owner", tfbuf::wrap(inside.data(), 3, std::move(inside), {3}));
  THROWS("do not lie in the owner", tfbuf::wrap(brief.data(), 5, std::move(brief), {5}));
  THROWS("do not lie in the owner", tfbuf::wrap(copied.data(), 4, std::move(copied), {4}));
  CHECK(tfbuf::wrap(lengthy.data() + 1, 99, std::move(lengthy), {99}).size() == 99);

  std::vector<std::vector<int>> rows(2, std::vector<int>(3));
  CHECK(tfbuf::wrap(rows[1].data(), 3, std::move(rows), {3}).size() == 3);
}

static void views() {
  auto matrix = View<int, 2>::allocate({2, 3});
  matrix(1, 2) = 8;
  View<const int, 2> reader = matrix;
  CHECK(matrix.handle().data() == reader.data() && matrix.is_compact());
  matrix = View<int, 2>();
  CHECK(reader.at(1, 2) == 8 && reader.size() == 6 && matrix.size() == 0);
  CHECK(View<int, 2>::allocate(reader.shape()).shape(1) == 3);
  THROWS("index 3 is outside axis 1, of size 3", reader.at(0, 3));
  THROWS("index -1", reader.at(-1, 0));
  THROWS("of nothing", View<int, 0>().at());
  THROWS("of nothing", matrix.handle());

  THROWS("expected float32 of rank 2 on the CPU, but got int32 of shape (2, 3)",
         View<const float, 2>(reader.handle()));
  THROWS("rank 1 on the CPU, but got int32 of shape (2, 3)", View<int, 1>(reader.handle()));
  THROWS("NULL", View<int, 1>(Handle()));

  alignas(8) static char bytes[16];
  int64_t two = 2;
  auto over = [&](size_t offset, bool read_only) {
    return Handle(TFBUF_WrapStrided(TF_INT32, &two, nullptr, 1, bytes, sizeof bytes, offset,
                                    read_only, nullptr, nullptr, nullptr));
  };
  CHECK(View<const int, 1>(over(4, true))(1) == 0);
  THROWS("expected writable int32 of rank 1 on the CPU, but got read-only int32 of shape (2,)",
         View<int, 1>(over(4, true)));
  THROWS("aligned to 4 bytes, but got int32 of shape (2,) at an address that is 2 past",
         View<const int, 1>(over(6, false)));
}

int main() {
  statuses_and_buffers();
  tensors_and_handles();
  handing_over();
  owners();
  views();
  CHECK(TFBUF_ReadCounter(TFBUF_LIVE_STORAGES) == 0 && TFBUF_ReadCounter(TFBUF_COPIES) == 0);
  for (int code = 1; code < 64; code++) {
    if (code != TF_STRING && TF_DataTypeSize(static_cast<TF_DataType>(code)) == 0) continue;
    printf("%d %s\n", code, tfbuf::dtype_name(static_cast<TF_DataType>(code)).data());
  }
}
