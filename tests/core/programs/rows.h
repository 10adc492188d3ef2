// Each ROW prints its name, what the library gave and what the table expects, for pytest to
// compare.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <string>
#include <vector>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/eager/c_api_experimental.h"

using Dims = std::vector<int64_t>;
using Floats = std::vector<float>;
using Handle = TFE_TensorHandle*;

inline std::string show(long long value) { return std::to_string(value); }
inline std::string show(const std::string& value) { return value; }
template <typename T>
std::string show(const std::vector<T>& values) {
  std::string text;
  for (T value : values) text += std::to_string(value) + " ";
  return text;
}

inline void row(int line, const std::string& name, std::string actual, std::string expected) {
  std::printf("%d: %s\t%s\t%s\n", line, name.c_str(), actual.c_str(), expected.c_str());
  std::fflush(stdout);
}
#define ROW(name, actual, ...) row(__LINE__, name, show(actual), show(__VA_ARGS__))
// The status code after a call.
#define CODE(name, call, expected) ROW(name, ((void)(call), TF_GetCode(status)), expected)

inline TF_Status* status = TF_NewStatus();
inline TFE_Context* context;
inline const char* const kHost = "/job:localhost/replica:0/task:0/device:CPU:0";

// Foreign memory, and a record of what its deallocator was told.
alignas(64) inline char memory[256];
inline struct Freed {
  int calls;
  void* data;
  size_t length;
  void* arg;
} freed;
inline void deallocate(void* data, size_t length, void* arg) {
  freed = {freed.calls + 1, data, length, arg};
}

inline TF_Tensor* wrap(Dims dims, void* data, size_t length, TF_DataType dtype = TF_FLOAT) {
  freed = {};
  return TF_NewTensor(dtype, dims.data(), dims.size(), data, length, deallocate, &freed);
}

inline TF_Tensor* allocate(Dims dims, size_t length, TF_DataType dtype = TF_FLOAT) {
  return TF_AllocateTensor(dtype, dims.data(), dims.size(), length);
}

inline bool mentions(const char* text) { return std::strstr(TF_Message(status), text); }

inline void open_context() {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  context = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
}

// What `keep` and `op` are given lives until `tidy`.
inline std::vector<Handle> kept_handles;
inline std::vector<TFE_Op*> kept_ops;
inline Handle keep(Handle handle) { return kept_handles.emplace_back(handle); }
inline void tidy() {
  for (TFE_Op* op : kept_ops) TFE_DeleteOp(op);
  for (Handle handle : kept_handles) TFE_DeleteTensorHandle(handle);
  kept_ops.clear();
  kept_handles.clear();
}

template <typename T>
Handle owned(TF_DataType dtype, Dims dims, std::vector<T> values) {
  TF_Tensor* tensor = allocate(dims, values.size() * sizeof(T), dtype);
  if (!values.empty()) std::memcpy(TF_TensorData(tensor), values.data(), values.size() * sizeof(T));
  Handle handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}
inline Handle floats(Dims dims, Floats values) { return keep(owned(TF_FLOAT, dims, values)); }
inline Handle ints(Dims dims, std::vector<int> values) {
  return keep(owned(TF_INT32, dims, values));
}

inline void* data_of(Handle handle) { return TFE_TensorHandleDevicePointer(handle, status); }

inline Floats values_of(Handle handle) {
  if (handle == nullptr) return {};
  float* data = static_cast<float*>(data_of(handle));
  return Floats(data, data + TFE_TensorHandleNumElements(handle, status));
}

inline TFE_Op* op(const char* name, std::initializer_list<Handle> inputs = {}) {
  TFE_Op* result = kept_ops.emplace_back(TFE_NewOp(context, name, status));
  for (Handle input : inputs) TFE_OpAddInput(result, input, status);
  return result;
}

inline Handle run(TFE_Op* op) {
  Handle output = nullptr;
  int count = 1;
  TFE_Execute(op, &output, &count, status);
  return keep(output);
}

inline int finish() {
  tidy();
  TFE_DeleteContext(context);
  TF_DeleteStatus(status);
  return 0;
}
