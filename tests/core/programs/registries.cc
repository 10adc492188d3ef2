// Threads call functions and plugin ops, while others register, remove and evict them.
#include <atomic>
#include <thread>

#include "definitions.h"
#include "plugin_ops.h"
#include "tfbuf/c_api.h"

constexpr int kRounds = 1500;  // more than the first table of ops, and than the cache of kernels

static std::atomic<int> live_kernels, wrong;

static void define_copier(const char* name, bool is_stateful) {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(builder, "x: float");
  TF_OpDefinitionBuilderAddOutput(builder, "y: float");
  TF_OpDefinitionBuilderAddAttr(builder, "id: int = 0");
  TF_OpDefinitionBuilderSetIsStateful(builder, is_stateful);
  TF_RegisterOpDefinition(builder, nullptr);
  auto create = [](TF_OpKernelConstruction*) -> void* { return ++live_kernels, new int(7); };
  auto destroy = [](void* state) { --live_kernels, delete static_cast<int*>(state); };
  auto compute = [](void* state, TF_OpKernelContext* call) {
    TF_Tensor* x;
    wrong += *static_cast<int*>(state) != 7;
    TF_GetInput(call, 0, &x, nullptr);
    TF_SetOutput(call, 0, x, nullptr);
    TF_DeleteTensor(x);
  };
  TF_KernelBuilder* kernel = TF_NewKernelBuilder(name, "CPU", create, compute, destroy);
  TF_RegisterKernelBuilder(name, kernel, nullptr);
}

static TF_Code outcome_of(const char* name, Handle x, int id = -1) {
  TF_Status* own = TF_NewStatus();
  Handle y = nullptr;
  int count = 1;
  if (TFE_Op* call = TFE_NewOp(context, name, own)) {
    if (id >= 0) TFE_OpSetAttrInt(call, "id", id);
    TFE_OpAddInput(call, x, own);
    TFE_Execute(call, &y, &count, own);
    TFE_DeleteOp(call);
  }
  TF_Code code = TF_GetCode(own);
  TFE_DeleteTensorHandle(y);
  TF_DeleteStatus(own);
  return code;
}

static void add(string bytes) {
  TFE_ContextAddFunctionDef(context, bytes.data(), bytes.size(), nullptr);
}

template <class Round>
static std::thread repeating(Round round) {
  return std::thread([round] {
    for (int index = 0; index < kRounds; ++index) round(index), std::this_thread::yield();
  });
}

int main() {
  open_context();
  define_copier("Stateful", true);
  define_copier("Stateless", false);
  add(definition("outer", "inner", true));
  Handle x = floats({}, {1});
  auto call_outer = [x](int) {
    TF_Code code = outcome_of("outer", x);
    wrong += code != TF_OK && code != TF_NOT_FOUND;
  };
  auto evict = [x](int index) { wrong += outcome_of("Stateless", x, index) != TF_OK; };
  std::thread threads[] = {
      repeating(call_outer),
      repeating(call_outer),
      repeating(evict),
      repeating(evict),
      repeating([x](int) {
        add(definition("inner", "Stateful", true));
        wrong += outcome_of("outer", x) != TF_OK;
        TFE_ContextRemoveFunction(context, "inner", nullptr);
      }),
      repeating([x](int index) {
        string name = "Late" + std::to_string(index);
        define_copier(name.c_str(), index % 2);
        wrong += outcome_of(name.c_str(), x) != TF_OK;
      }),
      repeating([](int index) {
        if (index < 100) TFE_ContextClearCaches(context);
      }),
  };
  for (std::thread& thread : threads) thread.join();
  TFE_ContextClearCaches(context);
  ROW("every call has its kernel", wrong.load(), 0);
  ROW("and every kernel is deleted once", live_kernels.load(), 0);
  return finish();
}
