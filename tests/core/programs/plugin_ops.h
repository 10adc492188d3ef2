// Short ways to register an op and its kernel.
#pragma once

#include "rows.h"
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

using Specs = std::vector<const char*>;

inline void define(const char* name, Specs inputs, Specs outputs, Specs attrs = {},
                   void (*infer)(TF_ShapeInferenceContext*, TF_Status*) = nullptr) {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder(name);
  for (auto spec : inputs) TF_OpDefinitionBuilderAddInput(builder, spec);
  for (auto spec : outputs) TF_OpDefinitionBuilderAddOutput(builder, spec);
  for (auto spec : attrs) TF_OpDefinitionBuilderAddAttr(builder, spec);
  if (infer) TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, infer);
  TF_RegisterOpDefinition(builder, status);
}

inline void implement(const char* name, void (*compute)(void*, TF_OpKernelContext*),
                      void* (*create)(TF_OpKernelConstruction*) = nullptr,
                      void (*destroy)(void*) = nullptr) {
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", create, compute, destroy),
                           status);
}

inline void do_nothing(void*, TF_OpKernelContext*) {}

inline void pass_through(void*, TF_OpKernelContext* call) {
  TF_Status* own = TF_NewStatus();
  TF_Tensor* input;
  TF_GetInput(call, 0, &input, own);
  TF_SetOutput(call, 0, input, own);
  TF_OpKernelContext_Failure(call, own);
  TF_DeleteTensor(input);
  TF_DeleteStatus(own);
}
