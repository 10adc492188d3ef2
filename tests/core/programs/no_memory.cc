// Each allocation in the main paths fails in turn. $CHECKPOINT names a sample to read.
#include "attempts.h"
#include "definitions.h"
#include "managed.h"
#include "plugin_ops.h"

using Tensor = Owned<TF_Tensor>;
using Held = Owned<TFE_TensorHandle>;
using Context = Owned<TFE_Context>;
using Symbol = Owned<TF_AbstractTensor>;

static const string kLongText(100, 'x');

static Tensor own(TF_Tensor* tensor) { return own(tensor, TF_DeleteTensor); }
static Held own(Handle handle) { return own(handle, TFE_DeleteTensorHandle); }
static Symbol own(TF_AbstractTensor* tensor) { return own(tensor, TF_DeleteAbstractTensor); }
static auto new_buffer() { return own(TF_NewBuffer(), TF_DeleteBuffer); }
static auto new_options() { return own(TFE_NewContextOptions(), TFE_DeleteContextOptions); }

static Context new_context() {
  return attempt(
      [] { return own(TFE_NewContext(new_options().get(), status), TFE_DeleteContext); });
}

template <typename T>
static Held filled(TF_DataType dtype, Dims dims, std::vector<T> values) {
  Tensor tensor = own(allocate(dims, values.size() * sizeof(T), dtype));
  std::memcpy(TF_TensorData(tensor.get()), values.data(), values.size() * sizeof(T));
  return own(TFE_NewTensorHandle(tensor.get(), status));
}
static Held reals(Dims dims, Floats values) { return filled(TF_FLOAT, dims, values); }
static Held integers(Dims dims, std::vector<int> values) { return filled(TF_INT32, dims, values); }

static Tensor texts() {
  Tensor tensor = own(allocate({3}, 3 * sizeof(TF_TString), TF_STRING));
  for (int index = 0; index < 3; ++index) {
    TF_StringCopy(static_cast<TF_TString*>(TF_TensorData(tensor.get())) + index, kLongText.data(),
                  kLongText.size());
    no_last_error();
  }
  return tensor;
}

static void expect_texts(const Tensor& tensor) {
  auto strings = static_cast<TF_TString*>(TF_TensorData(tensor.get()));
  for (int64_t index = 0; index < TF_TensorElementCount(tensor.get()); ++index) {
    expect(kLongText == TF_StringGetDataPointer(strings + index), "wrong text");
  }
}

static Held execute(const Context& where, const char* name, std::vector<Held> inputs,
                    void (*configure)(TFE_Op*) = nullptr, int listed = 0) {
  auto op = own(TFE_NewOp(where.get(), name, status), TFE_DeleteOp);
  std::vector<Handle> handles;
  for (const Held& input : inputs) handles.push_back(input.get());
  if (listed > 0) TFE_OpAddInputList(op.get(), handles.data(), listed, status);
  for (size_t index = listed; succeeded(), index < handles.size(); ++index) {
    TFE_OpAddInput(op.get(), handles[index], status);
  }
  if (configure) configure(op.get());
  succeeded();
  Handle output = nullptr;
  int count = 1;
  TFE_Execute(op.get(), &output, &count, status);
  return own(output);
}

#define GIVES(call, ...) \
  attempt([&] { expect(values_of((call).get()) == Floats __VA_ARGS__, #call); })

// What is given up to the library comes back exactly once, whether or not the call succeeds.
template <typename Action>
static void consumes(Action action) {
  attempt([&] {
    freed = {};
    std::shared_ptr<void> at_end(nullptr, [](void*) { expect(freed.calls == 1, "deallocations"); });
    action();
  });
}

static void tensors() {
  consumes([] { own(wrap({4}, memory, 16)); });
  consumes([] { own(wrap({4}, memory + 4, 16)); });
  attempt([] { own(allocate({1 << 20}, 4 << 20)); });
  Tensor from = attempt([] { return own(allocate({4}, 16)); });
  Tensor to = attempt([] { return own(allocate({}, 4)); });
  Dims dims{1, 1, 1, 1, 1, 1, 1, 1, 2, 2};
  attempt([&] { TF_SetShape(from.get(), dims.data(), 10), no_last_error(); });
  attempt([&] {
    TF_TensorBitcastFrom(from.get(), TF_INT32, to.get(), dims.data(), 10, status);
    succeeded();
  });
  expect(TF_NumDims(from.get()) == 10 && TF_NumDims(to.get()) == 10, "ranks");
}

static void strings_buffers_and_statuses() {
  expect_texts(attempt(texts));
  attempt([] { own(TF_NewBufferFromString("abc", 3), TF_DeleteBuffer); });
  auto other = attempt([] { return own(TF_NewStatus(), TF_DeleteStatus); });
  TF_SetStatus(other.get(), TF_ABORTED, "why");
  expect(TF_GetCode(other.get()) == TF_ABORTED && *TF_Message(other.get()), "the code is kept");
  attempt([&] { TF_SetPayload(other.get(), "key", "value"), no_last_error(); });
}

static Held transposed() {
  Dims dims{2, 2}, strides{1, 2};
  std::memcpy(memory, Floats{1, 2, 3, 4}.data(), 16);
  return own(TFBUF_WrapStrided(TF_FLOAT, dims.data(), strides.data(), 2, memory, 16, 0, false,
                               deallocate, nullptr, status));
}

static void handles_and_dlpack() {
  consumes([] { own(TFE_TensorHandleResolve(transposed().get(), status)); });
  Held x = attempt([] { return reals({2}, {1, 2}); });
  attempt(
      [&] { own(TFE_TensorHandleTensorDebugInfo(x.get(), status), TFE_DeleteTensorDebugInfo); });
  attempt([&] { own(TFE_GetDLDevice(x.get(), status), std::free); });
  // An import that fails leaves the struct with the caller.
  void* legacy = attempt([&] {
    void* exported = TFE_HandleToDLPack(x.get(), status);
    return succeeded(), exported;
  });
  GIVES(own(TFE_HandleFromDLPack(legacy, status, nullptr)), {1, 2});
  auto versioned = attempt([&] {
    auto exported = TFBUF_HandleToDLPackVersioned(x.get(), status);
    return succeeded(), exported;
  });
  GIVES(own(TFBUF_HandleFromDLPackVersioned(versioned, status)), {1, 2});
  Dims dims{2}, strides;
  Managed foreign = managed(dims, strides);
  attempt([&] { own(TFE_HandleFromDLPack(&foreign, status, nullptr)); });
  expect(freed.calls == 1, "deleter calls");
}

static void kernels() {
  Context where = new_context();
  attempt([&] { own(TFE_ContextListDevices(where.get(), status), TF_DeleteDeviceList); });
  Held x = attempt(transposed), zero = attempt([] { return integers({}, {0}); });
  auto to_floats = [](TFE_Op* op) { TFE_OpSetAttrType(op, "DstT", TF_FLOAT); };
  GIVES(execute(where, "AddV2", {x, reals({2}, {10, 20})}), {11, 23, 12, 24});
  GIVES(execute(where, "Cast", {zero}, to_floats), {0});
  GIVES(execute(where, "Sum", {x, zero}), {3, 7});
  GIVES(execute(where, "Cumsum", {x, zero}), {1, 3, 3, 7});
  GIVES(execute(where, "MatMul", {x, x}), {7, 15, 10, 22});
  GIVES(execute(where, "Softmax", {reals({2}, {1, 1})}), {0.5, 0.5});
  GIVES(execute(where, "Reshape", {x, integers({1}, {4})}), {1, 3, 2, 4});
  GIVES(execute(where, "Transpose", {x, integers({2}, {1, 0})}), {1, 2, 3, 4});
  GIVES(execute(where, "Slice", {x, integers({2}, {0, 1}), integers({2}, {2, 1})}), {3, 4});
  GIVES(execute(where, "Slice", {reals({2}, {1, 2}), integers({1}, {1}), integers({1}, {1})}), {2});
  GIVES(execute(where, "GatherV2", {x, integers({1}, {1}), zero}), {2, 4});
  GIVES(execute(where, "Fill", {integers({1}, {2}), reals({}, {5})}), {5, 5});
  attempt([&] {
    std::vector<Held> parts(20, reals({1}, {1}));
    parts.push_back(zero);
    Held joined = execute(where, "ConcatV2", parts, nullptr, 20);
    expect(values_of(joined.get()) == Floats(20, 1), "joined");
  });
  Held large = attempt([] { return reals({200, 200}, Floats(40000, 1)); });
  GIVES(execute(where, "Sum", {execute(where, "MatMul", {large, large}), integers({2}, {0, 1})}),
        {8e6});
  attempt([&] {
    Held words = own(TFE_NewTensorHandle(texts().get(), status));
    Held joined = execute(where, "ConcatV2", {words, words, zero}, nullptr, 2);
    Held chosen = execute(where, "GatherV2", {joined, integers({2}, {5, 0}), zero});
    expect_texts(own(TFE_TensorHandleResolve(chosen.get(), status)));
  });
}

static void set_attrs(TFE_Op* op) {
  const void* names[] = {"ab", "cde"};
  size_t lengths[] = {2, 3};
  int64_t dims[] = {4, 5};
  TFE_OpSetAttrString(op, "mode", "fast", 4);
  TFE_OpSetAttrStringList(op, "names", names, lengths, 2);
  TFE_OpSetAttrShape(op, "shape", dims, 2, status);
  succeeded();
  TFE_OpSetAttrTensor(op, "table", texts().get(), status);
}

static void copy_input(void*, TF_OpKernelContext* call) {
  TF_Tensor* input = nullptr;
  TF_GetInput(call, 0, &input, status);
  if (input != nullptr) {
    TF_Tensor* output = TF_AllocateOutput(call, 0, TF_FLOAT, nullptr, 0, 4, status);
    if (output != nullptr) std::memcpy(TF_TensorData(output), TF_TensorData(input), 4);
    TF_DeleteTensor(output);
  }
  TF_DeleteTensor(input);
  TF_OpKernelContext_Failure(call, status);
}

static void plugins() {
  static int serial;
  string name = "Plugin" + show(serial++);
  attempt([&] {
    auto builder = own(TF_NewOpDefinitionBuilder(name.c_str()), +[](TF_OpDefinitionBuilder*) {});
    TF_OpDefinitionBuilderAddInput(builder.get(), "x: T");
    TF_OpDefinitionBuilderAddOutput(builder.get(), "y: T");
    for (auto spec : {"T: {float, double}", "mode: {'fast', 'slow'}", "names: list(string)",
                      "shape: shape", "table: tensor", "sizes: list(int) = [1, 2]"}) {
      TF_OpDefinitionBuilderAddAttr(builder.get(), spec);
    }
    TF_OpDefinitionBuilderSetShapeInferenceFunction(builder.get(),
                                                    TF_ShapeInferenceContextSetUnknownShape);
    TF_RegisterOpDefinition(builder.get(), status);
    succeeded();
  });
  auto kernel = attempt([&] {
    return own(
        TF_NewKernelBuilder(name.c_str(), "CPU", nullptr, copy_input, nullptr),
        +[](TF_KernelBuilder*) {});
  });
  attempt(
      [&] { TF_KernelBuilder_TypeConstraint(kernel.get(), "T", TF_FLOAT, status), succeeded(); });
  TF_RegisterKernelBuilder(name.c_str(), kernel.get(), status);
  succeeded();
  Context where = new_context();
  GIVES(execute(where, name.c_str(), {reals({}, {7})}, set_attrs), {7});
}

static void same_shape(TF_ShapeInferenceContext* shapes, TF_Status* verdict) {
  TF_ShapeHandle* shape = TF_ShapeInferenceContextScalar(shapes);
  if (shape == nullptr) return TF_SetStatus(verdict, TF_RESOURCE_EXHAUSTED, "no shape");
  TF_ShapeInferenceContextSetOutput(shapes, 0, shape, verdict);
  TF_DeleteShapeHandle(shape);
}

static void define_stateful_op() {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder("Stateful");
  TF_OpDefinitionBuilderAddInput(builder, "x: float");
  TF_OpDefinitionBuilderAddOutput(builder, "y: float");
  TF_OpDefinitionBuilderSetIsStateful(builder, true);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, same_shape);
  TF_RegisterOpDefinition(builder, status);
  implement("Stateful", copy_input);
}

// Enough nodes and functions that their tables grow.
static void stateful_nodes() {
  Context where = new_context();
  string callee = "Stateful";
  for (string name : {"a", "b", "c", "d", "e", "f"}) {
    string nodes = node("n", callee, {"x"}) + node("m", "Stateful", {"n:y:0"});
    string bytes = function(name, nodes, "m:y:0") + parameter_shape({});
    attempt([&] {
      TFE_ContextAddFunctionDef(where.get(), bytes.data(), bytes.size(), status), succeeded();
    });
    callee = name;
  }
  GIVES(execute(where, "f", {reals({}, {7})}), {7});
  attempt([&] { TFE_ContextRemoveFunction(where.get(), "c", status), succeeded(); });
}

static void protos() {
  Tensor words = attempt(texts), copy = attempt([] { return own(allocate({}, 4)); });
  auto bytes = attempt(new_buffer);
  attempt([&] { TFBUF_TensorToProto(words.get(), bytes.get(), status), succeeded(); });
  attempt([&] { TF_TensorFromProto(bytes.get(), copy.get(), status), succeeded(); });
  expect(TF_TensorElementCount(copy.get()) == 3, "count");
  expect_texts(copy);
}

static void functions() {
  Context where = new_context();
  for (string bytes : {definition("negated", "Neg"), definition("inner", "Square"),
                       definition("outer", "inner", true)}) {
    auto function = attempt([&] {
      return own(TF_FunctionImportFunctionDef(bytes.data(), bytes.size(), status),
                 TF_DeleteFunction);
    });
    attempt(
        [&] { TF_FunctionToFunctionDef(function.get(), new_buffer().get(), status), succeeded(); });
    attempt([&] { TFE_ContextAddFunction(where.get(), function.get(), status), succeeded(); });
  }
  GIVES(execute(where, "negated", {reals({}, {3})}), {-3});
  GIVES(execute(where, "outer", {reals({}, {3})}), {9});
  attempt([&] { TFE_ContextRemoveFunction(where.get(), "inner", status), succeeded(); });
  auto names = attempt(new_buffer);
  attempt([&] { TFE_GetExecutedOpNames(where.get(), names.get(), status), succeeded(); });
  expect(string(static_cast<const char*>(names->data), names->length) == "Neg,Square", "executed");
}

static Symbol apply(TF_ExecutionContext* where, const char* type, const Symbol& input) {
  auto op = own(TF_NewAbstractOp(where), TF_DeleteAbstractOp);
  auto outputs = own(TF_NewOutputList(), TF_DeleteOutputList);
  TF_AbstractTensor* inputs[] = {input.get()};
  TF_AbstractOpSetOpType(op.get(), type, status), succeeded();
  TF_OutputListSetNumOutputs(outputs.get(), 1, status), succeeded();
  TF_ExecuteOperation(op.get(), 1, inputs, outputs.get(), status), succeeded();
  return own(TF_OutputListGet(outputs.get(), 0));
}

static void tracing() {
  auto function = attempt([] {
    std::unique_ptr<TF_ExecutionContext, void (*)(TF_ExecutionContext*)> graph(
        TF_CreateFunction("model", status), TF_DeleteExecutionContext);
    succeeded();
    Symbol x = own(TF_AddFunctionParameter(graph.get(), TF_FLOAT, {0, nullptr}, status));
    Symbol y = apply(graph.get(), "Neg", apply(graph.get(), "Square", x));
    auto results = own(TF_NewOutputList(), TF_DeleteOutputList);
    TF_OutputListPushBack(results.get(), y.get(), status), succeeded();
    return own(TF_FinalizeFunction(graph.release(), results.get(), status),
               TF_DeleteAbstractFunction);
  });
  auto eager = attempt([] {
    return own(TF_NewEagerExecutionContext(new_options().get(), status), TF_DeleteExecutionContext);
  });
  attempt([&] {
    TF_ExecutionContextRegisterFunction(eager.get(), function.get(), status), succeeded();
  });
  attempt([&] {
    Handle three = TFE_TensorHandleCopySharingTensor(reals({}, {3}).get(), status);
    Symbol x = own(TF_CreateAbstractTensorFromEagerTensor(three, status));
    Symbol y = apply(eager.get(), "model", x);
    expect(values_of(TF_AbstractTensorGetEagerTensor(y.get(), status)) == Floats{-9}, "traced");
  });
}

static void checkpoints() {
  auto reader = attempt([] {
    const char* prefix = std::getenv("CHECKPOINT");
    return own(TF_NewCheckpointReader(prefix, status), TF_DeleteCheckpointReader);
  });
  expect(TF_CheckpointReaderSize(reader.get()) == 7, "tensors in the checkpoint");
  for (int index = 0; index < 7; ++index) {
    const char* name = TF_CheckpointReaderGetVariable(reader.get(), index);
    attempt([&] { own(TF_CheckpointReaderGetTensor(reader.get(), name, status)); });
  }
}

// The registries are filled when they are first needed.
static void first_use() {
  functions();
  Context where = new_context();
  for (auto name : {"AddV2", "Fill", "GatherV2", "ConcatV2", "MatMul", "Sum", "LogSoftmax"}) {
    attempt([&] { own(TFE_NewOp(where.get(), name, status), TFE_DeleteOp); });
  }
}

int main() {
  ROW("malloc, calloc and realloc", failing::install(), 3);
  sweep_in_children("first use", first_use);
  sweep("tensors", tensors);
  sweep("strings, buffers and statuses", strings_buffers_and_statuses);
  sweep("handles and DLPack", handles_and_dlpack);
  sweep("kernels", kernels);
  sweep("plugins", plugins);
  sweep("protos", protos);
  sweep("functions", functions);
  define_stateful_op();
  sweep("stateful nodes", stateful_nodes);
  sweep("tracing", tracing);
  sweep("checkpoints", checkpoints);
  TF_DeleteStatus(status);
}
