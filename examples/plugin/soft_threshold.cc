// SoftThreshold moves each element towards zero by `threshold`. One source serves both runtimes:
//
//   c++ -std=c++17 -shared -fPIC soft_threshold.cc $(tfbuf config --cflags --libs) -o plugin.so
//
// or, for tf.load_op_library, the same with TensorFlow's flags from tf.sysconfig.
#include <algorithm>
#include <memory>
#include <vector>

#if __has_include("tfbuf/c_api.h")
#include "tfbuf/c_api.h"
#else
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"
#endif

namespace {

using Status = std::unique_ptr<TF_Status, decltype(&TF_DeleteStatus)>;
using Tensor = std::unique_ptr<TF_Tensor, decltype(&TF_DeleteTensor)>;

constexpr char kName[] = "SoftThreshold";

struct Kernel {
  float threshold = 0;
};

void InferShape(TF_ShapeInferenceContext* context, TF_Status* status) {
  TF_ShapeHandle* shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, shape, status);
  if (TF_GetCode(status) == TF_OK) TF_ShapeInferenceContextSetOutput(context, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}

void* Create(TF_OpKernelConstruction* context) {
  Status status(TF_NewStatus(), TF_DeleteStatus);
  auto* kernel = new Kernel;
  TF_OpKernelConstruction_GetAttrFloat(context, "threshold", &kernel->threshold, status.get());
  if (kernel->threshold < 0) {
    TF_SetStatus(status.get(), TF_INVALID_ARGUMENT, "threshold must not be negative");
  }
  if (TF_GetCode(status.get()) != TF_OK) TF_OpKernelConstruction_Failure(context, status.get());
  return kernel;
}

void Delete(void* kernel) { delete static_cast<Kernel*>(kernel); }

template <typename T>
void Compute(void* kernel, TF_OpKernelContext* context) {
  Status status(TF_NewStatus(), TF_DeleteStatus);
  TF_Tensor* given = nullptr;
  TF_GetInput(context, 0, &given, status.get());
  Tensor input(given, TF_DeleteTensor);
  if (!input) return TF_OpKernelContext_Failure(context, status.get());

  std::vector<int64_t> dims(TF_NumDims(given));
  for (size_t axis = 0; axis < dims.size(); axis++) dims[axis] = TF_Dim(given, axis);
  const int64_t count = TF_TensorElementCount(given);
  Tensor output(TF_AllocateOutput(context, 0, TF_TensorType(given), dims.data(), dims.size(),
                                  count * sizeof(T), status.get()),
                TF_DeleteTensor);
  if (!output) return TF_OpKernelContext_Failure(context, status.get());

  const T threshold = static_cast<Kernel*>(kernel)->threshold;
  const T* x = static_cast<const T*>(TF_TensorData(given));
  std::transform(x, x + count, static_cast<T*>(TF_TensorData(output.get())),
                 [=](T value) { return value - std::clamp(value, -threshold, threshold); });
}

template <typename T>
void RegisterKernel(TF_DataType dtype, TF_Status* status) {
  TF_KernelBuilder* kernel = TF_NewKernelBuilder(kName, "CPU", Create, Compute<T>, Delete);
  TF_KernelBuilder_TypeConstraint(kernel, "T", dtype, status);
  TF_RegisterKernelBuilder(kName, kernel, status);
}

// A constructor has nobody to report to. tfbuf passes a failure on to whoever is loading it.
__attribute__((constructor)) void Register() {
  Status status(TF_NewStatus(), TF_DeleteStatus);
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(kName);
  TF_OpDefinitionBuilderAddAttr(op, "T: {float, double}");
  TF_OpDefinitionBuilderAddAttr(op, "threshold: float = 1.5");
  TF_OpDefinitionBuilderAddInput(op, "x: T");
  TF_OpDefinitionBuilderAddOutput(op, "y: T");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, InferShape);
  TF_RegisterOpDefinition(op, status.get());
  RegisterKernel<float>(TF_FLOAT, status.get());
  RegisterKernel<double>(TF_DOUBLE, status.get());
}

}  // namespace
