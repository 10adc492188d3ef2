// Functions and the unified API. With TFBUF_ONLY set, also what TensorFlow does otherwise.
#include <thread>

#include "definitions.h"
#include "rows.h"
#include "tensorflow/c/eager/c_api_unified_experimental.h"

using Tensor = TF_AbstractTensor*;

static void add(string bytes) {
  TFE_ContextAddFunctionDef(context, bytes.data(), bytes.size(), status);
}

static string take_text(TF_Buffer* buffer) {
  string text(static_cast<const char*>(buffer->data), buffer->length);
  TF_DeleteBuffer(buffer);
  return text;
}

static void registering(Handle x) {
  string bytes = definition("negated", "Neg");
  TF_Function* function = TF_FunctionImportFunctionDef(bytes.data(), bytes.size(), status);
  ROW("name", TF_FunctionName(function), "negated");
  TF_Buffer* buffer = TF_NewBuffer();
  TF_FunctionToFunctionDef(function, buffer, status);
  ROW("round trip", take_text(buffer) == bytes, true);
  CODE("truncated", TF_FunctionImportFunctionDef(bytes.data(), bytes.size() - 1, status), 3);

  ROW("not yet there", TFE_ContextHasFunction(context, "negated"), false);
  CODE("add", TFE_ContextAddFunction(context, function, status), 0);
  TF_DeleteFunction(function);
  TF_DeleteFunction(nullptr);
  ROW("there", TFE_ContextHasFunction(context, "negated"), true);
  ROW("run", values_of(run(op("negated", {x}))), Floats{-1, -2, -3});
  CODE("no input", run(op("negated")), 3);
  CODE("wrong dtype", run(op("negated", {ints({}, {1})})), 3);
  CODE("add again", add(bytes), 0);
  CODE("another of that name", add(definition("negated", "Square")), 3);
  CODE("an op's name", add(definition("Neg", "Square")), 3);
  CODE("garbage", add("\x0a\x7f"), 3);

  CODE("a caller before its callee", add(definition("outer", "inner", true)), 0);
  CODE("which cannot run yet", run(op("outer", {x})), 5);
  add(definition("inner", "Square"));
  ROW("and then can", values_of(run(op("outer", {x}))), Floats{1, 4, 9});

  CODE("remove", TFE_ContextRemoveFunction(context, "negated", status), 0);
  ROW("it was added twice", TFE_ContextHasFunction(context, "negated"), true);
  TFE_ContextRemoveFunction(context, "negated", status);
  ROW("gone", TFE_ContextHasFunction(context, "negated"), false);
  CODE("remove once more", TFE_ContextRemoveFunction(context, "negated", status), 3);
  CODE("no op of it", TFE_NewOp(context, "negated", status), 5);
  add(definition("negated", "Square"));
  ROW("the name is free again", values_of(run(op("negated", {x}))), Floats{1, 4, 9});
}

static std::vector<Tensor> tensors;

static Tensor apply(TF_ExecutionContext* where, const char* type, std::vector<Tensor> inputs,
                    const char* name = nullptr) {
  TF_AbstractOp* op = TF_NewAbstractOp(where);
  TF_AbstractOpSetOpType(op, type, status);
  if (name) TF_AbstractOpSetOpName(op, name, status);
  if (string(type) == "Cast") TF_AbstractOpSetAttrType(op, "DstT", TF_FLOAT, status);
  TF_OutputList* outputs = TF_NewOutputList();
  TF_OutputListSetNumOutputs(outputs, 1, status);
  TF_ExecuteOperation(op, inputs.size(), inputs.data(), outputs, status);
  Tensor result = TF_GetCode(status) ? nullptr : tensors.emplace_back(TF_OutputListGet(outputs, 0));
  TF_DeleteOutputList(outputs);
  TF_DeleteAbstractOp(op);
  return result;
}

static Tensor model(TF_ExecutionContext* where, Tensor x, Tensor count, const char* name) {
  Tensor square = apply(where, "Mul", {x, x}, name);
  return apply(where, "AddV2", {square, apply(where, "Cast", {count}, name)}, name);
}

static Tensor eager_tensor(Handle handle) {
  return tensors.emplace_back(TF_CreateAbstractTensorFromEagerTensor(handle, status));
}

static Tensor parameter(TF_ExecutionContext* graph, TF_DataType dtype, TF_Shape shape) {
  return tensors.emplace_back(TF_AddFunctionParameter(graph, dtype, shape, status));
}

static void unified(bool departures) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TF_ExecutionContext* eager = TF_NewEagerExecutionContext(options, status);
  TFE_DeleteContextOptions(options);
  auto values = [](Tensor t) { return values_of(TF_AbstractTensorGetEagerTensor(t, status)); };
  Tensor x = eager_tensor(owned(TF_FLOAT, {2}, Floats{2, 3}));
  Tensor ten = eager_tensor(owned<int>(TF_INT32, {}, {10}));
  ROW("eagerly", values(model(eager, x, ten, nullptr)), Floats{14, 19});
  CODE("an eager failure", apply(eager, "AddV2", {x, ten}), 3);
  CODE("an eager parameter", TF_AddFunctionParameter(eager, TF_FLOAT, {-1, nullptr}, status), 3);

  CODE("unknown tracer", TF_SetTracingImplementation("other", status), 3);
  CODE("tracer", TF_SetTracingImplementation("graphdef", status), 0);
  TF_ExecutionContext* graph = TF_CreateFunction("model", status);
  int64_t dims[] = {-1};
  Tensor first = parameter(graph, TF_FLOAT, {1, dims});
  Tensor second = parameter(graph, TF_INT32, {-1, nullptr});
  CODE("a symbol has no value", TF_AbstractTensorGetEagerTensor(first, status), 3);
  CODE("a trace has no context", TF_ExecutionContextGetTFEContext(graph, status), 3);
  TF_AbstractOp* late = TF_NewAbstractOp(graph);
  CODE("a name before the type", TF_AbstractOpSetOpName(late, "n", status), 9);
  CODE("an attr before the type", TF_AbstractOpSetAttrType(late, "T", TF_FLOAT, status), 9);
  if (departures) {
    CODE("mixed dtypes", apply(graph, "AddV2", {first, second}), 3);
    CODE("capturing", apply(graph, "Neg", {x}), 12);
    CODE("a symbol run eagerly", apply(eager, "Neg", {first}), 3);
    CODE("a bad rank", TF_AddFunctionParameter(graph, TF_FLOAT, {-2, nullptr}, status), 3);
  }
  TF_OutputList* results = TF_NewOutputList();
  TF_OutputListPushBack(results, model(graph, first, second, "node"), status);
  ROW("results", TF_OutputListNumOutputs(results), 1);
  if (departures) ROW("past the end", TF_OutputListGet(results, 1) == nullptr, true);
  TF_AbstractFunction* function = TF_FinalizeFunction(graph, results, status);
  TF_DeleteOutputList(results);
  if (departures) CODE("an op after the end", TF_AbstractOpSetOpType(late, "Neg", status), 9);
  TF_DeleteAbstractOp(late);

  CODE("register", TF_ExecutionContextRegisterFunction(eager, function, status), 0);
  TF_DeleteAbstractFunction(function);
  ROW("registered",
      TFE_ContextHasFunction(TF_ExecutionContextGetTFEContext(eager, status), "model"), true);
  ROW("traced", values(apply(eager, "model", {x, ten})), Floats{14, 19});
  for (Tensor tensor : tensors) TF_DeleteAbstractTensor(tensor);
  tensors.clear();
  TF_DeleteExecutionContext(eager);
}

static void removing(Handle x) {
  TFE_Op* held = op("inner", {x});
  TFE_ContextRemoveFunction(context, "inner", status);
  CODE("an op that outlives its function", run(held), 5);
  CODE("a caller that outlives it", run(op("outer", {x})), 5);
  TF_Buffer* buffer = TF_NewBuffer();
  TFE_GetExecutedOpNames(context, buffer, status);
  ROW("executed", take_text(buffer), "Neg,Square");
  CODE("no function", TFE_ContextAddFunction(context, nullptr, status), 3);
  CODE("no bytes", TF_FunctionImportFunctionDef(nullptr, 1, status), 3);

  int wrong = 0;
  std::thread runner([&] {
    TF_Status* own = TF_NewStatus();
    for (int round = 0; round < 5000; ++round) {
      TFE_Op* call = TFE_NewOp(context, "outer", own);
      TFE_OpAddInput(call, x, own);
      Handle result = nullptr;
      int count = 1;
      TFE_Execute(call, &result, &count, own);
      if (result ? *static_cast<float*>(TFE_TensorHandleDevicePointer(result, own)) != -1
                 : TF_GetCode(own) != TF_NOT_FOUND) {
        ++wrong;
      }
      TFE_DeleteTensorHandle(result);
      TFE_DeleteOp(call);
    }
    TF_DeleteStatus(own);
  });
  for (int round = 0; round < 5000; ++round) {
    add(definition("inner", "Neg"));
    TFE_ContextRemoveFunction(context, "inner", status);
  }
  runner.join();
  ROW("removed while another thread runs it", wrong, 0);
}

int main() {
  bool departures = std::getenv("TFBUF_ONLY");
  open_context();
  Handle x = floats({3}, {1, 2, 3});
  registering(x);
  unified(departures);
  if (departures) removing(x);
  return finish();
}
