// What tfbuf alone does: its departures from TensorFlow, NULL arguments and the TFBUF_* calls.
#include <atomic>
#include <thread>

#include "definitions.h"
#include "managed.h"
#include "plugin_ops.h"
#include "tfbuf/c_api.h"

// For a call with no status: it gave `result`, and said why.
#define FAILS(call, result) \
  ROW(#call, (TFBUF_ClearLastError(), (call) == (result) && *TFBUF_LastError()), true)
#define COMPLAINS(call) FAILS((call, 0), 0)
#define REFUSES(call) CODE(#call, (TF_SetStatus(status, TF_OK, ""), call), 3)

static void bad_tensors() {
  for (Dims dims :
       {Dims{-1}, Dims{1LL << 40, 1LL << 40}, Dims{1LL << 40, 1LL << 40, 0}, Dims(255, 1)}) {
    FAILS(allocate(dims, 16), nullptr);
    for (int offset : {0, 4}) {
      FAILS(wrap(dims, memory + offset, 16), nullptr);
      ROW("consumed all the same", freed.calls, 1);
    }
  }
  for (int dtype : {0, 99, 20, 21}) FAILS(wrap({1}, memory, 16, TF_DataType(dtype)), nullptr);
  FAILS(wrap({1}, nullptr, 4), nullptr);
  FAILS(wrap({2}, memory, 24, TF_STRING), nullptr);
  FAILS(allocate({2}, 24, TF_STRING), nullptr);
  FAILS(allocate({1}, 1ULL << 60), nullptr);
  FAILS(TF_AllocateTensor(TF_FLOAT, nullptr, 1, 4), nullptr);
  FAILS(TF_AllocateTensor(TF_FLOAT, nullptr, -1, 4), nullptr);

  TF_Tensor* tensor = TF_NewTensor(TF_FLOAT, nullptr, 0, memory, 4, nullptr, nullptr);
  for (int64_t dim : {2, -1}) COMPLAINS(TF_SetShape(tensor, &dim, 1));
  ROW("shape unchanged", TF_NumDims(tensor), 0);
  for (int index : {0, -1}) FAILS(TF_Dim(tensor, index), -1);
  REFUSES(TFE_TensorHandleDim(keep(TFE_NewTensorHandle(tensor, status)), 0, status));
  FAILS(TF_NumDims(reinterpret_cast<TF_Tensor*>(memory)), -1);
  TF_DeleteTensor(tensor);

  tensor = allocate({1}, 24, TF_STRING);
  TF_StringCopy(static_cast<TF_TString*>(TF_TensorData(tensor)), memory, 100);
  Handle outliving = keep(TFE_NewTensorHandle(tensor, status));
  TF_DeleteTensor(tensor);
  ROW("strings outlive", TF_StringGetSize(static_cast<TF_TString*>(data_of(outliving))), 100);
  REFUSES(TFE_HandleToDLPack(outliving, status));
}

static void nulls() {
  FAILS(TF_TensorData(nullptr), nullptr);
  FAILS(TF_TensorType(nullptr), 0);
  FAILS(TF_TensorByteSize(nullptr), 0);
  FAILS(TF_TensorElementCount(nullptr), -1);
  FAILS(TF_TensorMaybeMove(nullptr), nullptr);
  FAILS(TF_GetCode(nullptr), TF_INVALID_ARGUMENT);
  FAILS(TF_GetBuffer(nullptr).data, nullptr);
  FAILS(TF_NewBufferFromString(nullptr, 1), nullptr);
  FAILS(TF_StringGetSize(nullptr), 0);
  FAILS(TFE_TensorHandleDataType(nullptr), 0);
  FAILS(TFE_NewOp(context, "NoSuchOp", nullptr), nullptr);
  FAILS(TF_NewKernelBuilder("Op", "CPU", nullptr, nullptr, nullptr), nullptr);
  FAILS(TF_NumInputs(nullptr), -1);
  COMPLAINS(TF_StringDealloc(nullptr));
  COMPLAINS(TF_SetStatus(nullptr, TF_ABORTED, ""));
  COMPLAINS(TFE_OpSetAttrInt(nullptr, "N", 1));
  COMPLAINS(TF_OpDefinitionBuilderAddAttr(nullptr, "T: type"));
  TFE_CallDLManagedTensorDeleter(nullptr);
  REFUSES(TFE_NewTensorHandle(nullptr, status));
  REFUSES(TF_TensorBitcastFrom(nullptr, TF_FLOAT, nullptr, nullptr, 0, status));
  REFUSES(TFE_HandleToDLPack(nullptr, status));
  REFUSES(TFE_HandleFromDLPack(nullptr, status, context));
  REFUSES(TFE_NewContext(nullptr, status));
  REFUSES(TFE_NewOp(nullptr, "Neg", status));
  REFUSES(TFE_NewOp(context, nullptr, status));
  REFUSES(TFE_OpAddInput(op("Neg"), nullptr, status));
  REFUSES(TFE_OpAddInputList(op("AddN"), nullptr, 2, status));
  REFUSES(TFE_Execute(op("Neg"), nullptr, nullptr, status));
  REFUSES(TFE_OpGetFlatInput(op("Neg"), 0, status));
  REFUSES(TF_RegisterOpDefinition(nullptr, status));
  REFUSES(TF_RegisterKernelBuilder("", nullptr, status));
  REFUSES(TF_LoadLibrary(nullptr, status));
  REFUSES(run(nullptr));
  TFE_Op* squeeze = op("Squeeze", {floats({1}, {1})});
  TFE_OpSetAttrIntList(squeeze, "squeeze_dims", nullptr, 1);
  REFUSES(run(squeeze));
}

static void strides() {
  struct {
    Dims dims, strides;
    bool compact;
    Dims extent;
  } cases[] = {{{2, 3}, {3, 1}, true, {0, 24}},     {{2, 3}, {1, 2}, false, {0, 24}},
               {{2, 1}, {1, 99}, true, {0, 8}},     {{2, 0}, {7, -5}, true, {0, 0}},
               {{2, 3}, {-3, 1}, false, {-12, 12}}, {{5}, {0}, false, {0, 4}},
               {{3}, {1LL << 61}, false, {9, 9}},   {{-1}, {1}, false, {9, 9}}};
  for (auto& [dims, strides, compact, extent] : cases) {
    Dims got = {9, 9};
    TFBUF_ByteExtent(dims.data(), strides.data(), dims.size(), 4, &got[0], &got[1], status);
    ROW("extent of " + show(strides), got, extent);
    ROW("compact", TFBUF_IsCompact(dims.data(), strides.data(), dims.size()), compact);
  }
  ROW("count", TFBUF_ElementCount(Dims{2, 3}.data(), 2, status), 6);
  REFUSES(TFBUF_ElementCount(Dims{1LL << 40, 1LL << 40}.data(), 2, status));
  ROW("aligned", TFBUF_IsAligned(memory + 16, 16) && !TFBUF_IsAligned(memory + 16, 32), true);
  FAILS(TFBUF_IsAligned(memory, 3), false);
}

static Handle reversed(size_t offset) {
  int64_t dim = 3, stride = -1;
  std::memcpy(memory + 1, Floats{1, 2, 3}.data(), 12);
  freed = {};
  return TFBUF_WrapStrided(TF_FLOAT, &dim, &stride, 1, memory + 1, 12, offset, true, deallocate,
                           nullptr, status);
}

static void wrapping() {
  for (size_t offset : {4, 9, 13})
    ROW("out of bounds", !reversed(offset) && freed.calls == 1, true);
  Handle view = keep(reversed(8));
  int64_t copies = TFBUF_ReadCounter(TFBUF_COPIES);
  TF_Tensor* tensor = TFBUF_WrapTensor(TF_FLOAT, nullptr, 0, memory + 1, 4, nullptr, nullptr);
  ROW("unaligned is shared", TF_TensorData(tensor) == memory + 1 && !TF_TensorIsAligned(tensor),
      true);
  TF_DeleteTensor(tensor);
  ROW("view", TFBUF_HandleData(view) == memory + 9 && TFBUF_HandleIsReadOnly(view), true);
  ROW("layout", (Dims{*TFBUF_HandleDims(view), *TFBUF_HandleStrides(view)}), Dims{3, -1});
  ROW("kernels read it in place", values_of(run(op("AddV2", {view, view}))), Floats{6, 4, 2});
  ROW("no copy so far", TFBUF_ReadCounter(TFBUF_COPIES), copies);
  TF_DeleteTensor(TFE_TensorHandleResolve(view, status));
  ROW("resolving is counted", TFBUF_ReadCounter(TFBUF_COPIES), copies + 1);
  define("Through", {"x: float"}, {"y: float"});
  implement("Through", pass_through);
  ROW("plugins get it compact", values_of(run(op("Through", {view}))), Floats{3, 2, 1});
  ROW("which is counted too", TFBUF_ReadCounter(TFBUF_COPIES), copies + 2);
  REFUSES(data_of(view));
  REFUSES(TFBUF_HandleToDLPack(view, status));

  auto* exported = TFBUF_HandleToDLPackVersioned(view, status);
  auto* fields = reinterpret_cast<Versioned*>(exported);
  ROW("versioned", (Dims{fields->major, int(fields->flags), *fields->tensor.strides}),
      Dims{1, 1, -1});
  fields->major = 2;
  REFUSES(TFBUF_HandleFromDLPackVersioned(exported, status));
  fields->major = 1;
  ROW("stays read-only",
      TFBUF_HandleIsReadOnly(keep(TFBUF_HandleFromDLPackVersioned(exported, status))), true);
  tidy();
  ROW("freed once", freed.calls, 1);

  Dims shape = {2}, step = {2}, none;
  Managed given = managed(shape, none);
  given.lanes = 4;
  REFUSES(TFE_HandleFromDLPack(&given, status, context));
  given = managed(shape, step);
  given.device_type = 2;
  REFUSES(TFE_HandleFromDLPack(&given, status, context));
  ROW("a refusal keeps the struct", freed.calls, 0);
  Handle device = keep(TFBUF_HandleFromDLPack(reinterpret_cast<DLManagedTensor*>(&given), status));
  ROW("device", TFE_TensorHandleDeviceType(device, status), "GPU");
  REFUSES(run(op("Neg", {device})));
  REFUSES(TFE_TensorHandleResolve(device, status));
  tidy();
  ROW("an import consumes it", freed.calls, 1);
}

static void eager() {
  static std::string heard;
  Handle x = floats({3}, {1, 2, 3});
  REFUSES(op("Neg", {x, x}));
  run(op("AddV2", {x, floats({2}, {1, 2})}));
  ROW("names the op and shapes", mentions("AddV2") && mentions("(3,)") && mentions("(2,)"), true);
  run(op("AddV2", {x, ints({}, {1})}));
  ROW("and dtypes", mentions("AddV2") && mentions("float32") && mentions("int32"), true);
  char name[8];
  for (const char* next : {"Add", "AddV2", "Add", "Neg"}) {
    ROW("a name whose memory is reused", TFE_OpGetName(op(std::strcpy(name, next)), status), next);
  }
  TF_RegisterLogListener([](const char* text) { heard = text; });
  TFE_OpSetAttrInt(op("Neg"), "colour", 1);
  ROW("logged", heard, "Neg has no attr 'colour'");

  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_ContextOptionsSetAsync(options, true);
  TFE_DeleteContext(context);
  context = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
  REFUSES(run(op("MatMul", {x, x})));
  CODE("async is synchronous", TFE_ContextAsyncWait(context, status), 0);
}

static void bad_definitions() {
  for (auto spec :
       {"", "a", "a: nothing", "a: {}", "a: {float, 'x'}", "a: int = x", "a: int >= 2 = 1",
        "a: list(int", "a: list(int) = [1, x]", "a: list(string) = ['x', 'y",
        "a: {float} = DT_INT32", "a: shape = { dim {", "a: tensor = 1", "a: bool = 1",
        "a: int extra", "x: int", "a: int = 99999999999999999999"}) {
    CODE(spec, define("Bad", {*spec ? "x: float" : "x"}, {}, {spec}), 3);
  }
  for (auto spec :
       Specs{"x: U", "x: T * T", "x: N", "x: N * L", "x: N * N * T", "x: Ref(T)", nullptr}) {
    CODE(spec ? spec : "NULL", define("Bad", {spec}, {}, {"T: type", "N: int", "L: list(type)"}),
         3);
  }
  REFUSES(define("lower", {}, {}));
  CODE("none was registered", TFE_NewOp(context, "Bad", status), 5);
  CODE("an op twice", define("Through", {}, {}), TF_ALREADY_EXISTS);
  CODE("a built-in's kernel", implement("Neg", do_nothing), TF_ALREADY_EXISTS);
  define("WrongType", {"x: float"}, {"y: int32"});
  implement("WrongType", pass_through);
  REFUSES(run(op("WrongType", {floats({}, {1})})));
}

// A matrix's first dimension, then 2.
static void infer(TF_ShapeInferenceContext* shapes, TF_Status* verdict) {
  TF_ShapeHandle *shape = TF_NewShapeHandle(),
                 *two = TF_ShapeInferenceContextVectorFromSize(shapes, 2);
  TF_DimensionHandle* dim = TF_NewDimensionHandle();
  ROW("starts unknown", TF_ShapeInferenceContextRankKnown(shapes, shape), false);
  TF_ShapeInferenceContextGetInput(shapes, 0, shape, verdict);
  TF_ShapeInferenceContextDim(shapes, shape, 5, dim);
  ROW("no such dimension", TF_DimensionHandleValueKnown(dim), false);
  TF_ShapeInferenceContextWithRank(shapes, shape, 2, shape, verdict);
  if (TF_GetCode(verdict) == TF_OK) {
    TF_ShapeInferenceContextSubshape(shapes, shape, 0, -1, shape, verdict);
    TF_ShapeInferenceContextConcatenateShapes(shapes, shape, two, shape, verdict);
    TF_ShapeInferenceContextDim(shapes, shape, -1, dim);
    ROW("last dimension", TF_DimensionHandleValue(dim), 2);
    TF_ShapeInferenceContextSetOutput(shapes, 0, shape, verdict);
  }
  TF_DeleteShapeHandle(shape);
  TF_DeleteShapeHandle(two);
  TF_DeleteDimensionHandle(dim);
}

static void plugins() {
  static int live;
  define("Shaped", {"x: float"}, {"y: float"}, {"n: int = 0"}, infer);
  implement("Shaped", pass_through);
  CODE("shapes agree", run(op("Shaped", {floats({1, 2}, {1, 2})})), 0);
  CODE("the shape function refuses", run(op("Shaped", {floats({2}, {1, 2})})), 3);
  CODE("the kernel contradicts it", run(op("Shaped", {floats({2, 1}, {1, 2})})), TF_INTERNAL);

  define("Varied", {}, {"y: float"}, {"n: int"});
  implement(
      "Varied", do_nothing, [](TF_OpKernelConstruction*) -> void* { return &++live; },
      [](void*) { live--; });
  for (int n = 0; n < 1100; n++) {
    TFE_OpSetAttrInt(op("Varied"), "n", n);
    run(kept_ops.back());
  }
  ROW("the cache is bounded", live, 1024);
  TFE_ContextClearCaches(context);
  ROW("and can be emptied", live, 0);
}

static void plugins_in_functions() {
  static int forwarded;
  define("Pair", {"a: float", "b: float"}, {"y: float"});
  implement("Pair", [](void*, TF_OpKernelContext* call) {
    int first = 0;
    TF_DeleteTensor(
        TF_ForwardInputOrAllocateOutput(call, &first, 1, 0, nullptr, 0, &forwarded, nullptr));
  });
  for (auto [other, expected] : {std::pair{"x", 0}, {"n:y:0", -1}}) {
    string pair = field(1, "p") + field(2, "Pair") + field(3, "n:y:0") + field(3, other);
    string bytes =
        definition("paired", "Neg") + field(3, pair) + field(4, field(1, "y") + field(2, "p:y:0"));
    TFE_ContextAddFunctionDef(context, bytes.data(), bytes.size(), status);
    CODE("it runs", run(op("paired", {floats({}, {1})})), 0);
    ROW("an input that is also another is not forwarded", forwarded, expected);
    TFBUF_ClearLastError();
    TFE_DeleteOp(TFE_NewOp(context, "paired", nullptr));
    ROW("finding a function is no error", TFBUF_LastError(), "");
    TFE_ContextRemoveFunction(context, "paired", status);
  }
}

static void kernels_on_threads() {
  static std::atomic<int> live, ran_alive;
  define("Shared", {}, {"y: float"});
  implement(
      "Shared", [](void* state, TF_OpKernelContext*) { ran_alive += *static_cast<int*>(state); },
      [](TF_OpKernelConstruction*) -> void* { return live++, new int(1); },
      [](void* state) { live--, *static_cast<int*>(state) = 0, delete static_cast<int*>(state); });
  auto work = [] {
    TFE_Op* shared = TFE_NewOp(context, "Shared", nullptr);
    for (int round = 1; round <= 2000; round++) {
      Handle output;
      int count = 1;
      TFE_Execute(shared, &output, &count, nullptr);
      TFE_DeleteTensorHandle(output);
      if (round % 10 == 0) TFE_ContextClearCaches(context);
    }
    TFE_DeleteOp(shared);
  };
  std::vector<std::thread> workers;
  for (int n = 0; n < 4; n++) workers.emplace_back(work);
  for (auto& worker : workers) worker.join();
  ROW("no kernel is deleted while it runs", ran_alive.load(), 8000);
  ROW("and each is deleted", live.load(), 0);
}

int main() {
  open_context();
  for (auto table : {bad_tensors, nulls, strides, wrapping, eager, bad_definitions, plugins,
                     plugins_in_functions, kernels_on_threads}) {
    table();
    tidy();
    ROW("live storages", TFBUF_ReadCounter(TFBUF_LIVE_STORAGES), 0);
  }
  return finish();
}
