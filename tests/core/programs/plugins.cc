// The kernel and op API, wherever TensorFlow and tfbuf agree.
#include "plugin_ops.h"

static int created, destroyed;

#define GET(kind, ...) TF_OpKernelConstruction_GetAttr##kind(attrs, __VA_ARGS__, status)

static void* read_attrs(TF_OpKernelConstruction* attrs) {
  int32_t narrow[3] = {}, items, total;
  int64_t wide[3] = {};
  float reals[2] = {};
  TF_Bool flags[2] = {};
  TF_DataType types[2] = {};
  char text[8] = {}, *texts[2];
  size_t lengths[2];
  TF_Tensor* tensor;
  ROW("int64", (GET(Int64, "big", wide), wide[0]), 1LL << 40);
  CODE("int32 overflow", GET(Int32, "big", narrow), 3);
  CODE("wrong kind", GET(Float, "big", reals), 3);
  CODE("unknown", GET(Float, "unknown", reals), 5);
  ROW("int32 list", (GET(Int32List, "ints", narrow, 2), Dims(narrow, narrow + 3)), Dims{4, 5, 0});
  ROW("int64 list", (GET(Int64List, "ints", wide, 3), Dims(wide, wide + 3)), Dims{4, 5, 6});
  ROW("default float", (GET(Float, "real", reals), Floats{reals[0]}), Floats{-2.5});
  ROW("floats", (GET(FloatList, "reals", reals, 2), Floats(reals, reals + 2)), Floats{0.5, 2});
  ROW("bool", (GET(Bool, "flag", flags), flags[0]), true);
  ROW("bools", (GET(BoolList, "flags", flags, 2), Dims(flags, flags + 2)), Dims{0, 1});
  ROW("type", (GET(Type, "dtype", types), types[0]), TF_HALF);
  ROW("types", (GET(TypeList, "dtypes", types, 2), Dims(types, types + 2)), Dims{TF_BOOL, TF_INT8});
  ROW("string", (GET(String, "mode", text, 3), std::string(text)), "a;b");
  GET(StringList, "names", texts, lengths, 2, text, sizeof text);
  ROW("strings", std::string(texts[1], lengths[1]), "cde");
  CODE("short storage", GET(StringList, "names", texts, lengths, 2, text, 4), 3);
  GET(Tensor, "table", &tensor);
  ROW("tensor is a copy", *static_cast<float*>(TF_TensorData(tensor)), 7);
  TF_DeleteTensor(tensor);
  struct {
    const char* name;
    Dims sizes;
  } cases[] = {{"big", {-1, -1}}, {"ints", {3, -1}},  {"mode", {-1, 4}},
               {"names", {2, 5}}, {"shape", {-1, 2}}, {"shapes", {2, 3}}};
  for (auto& [name, sizes] : cases)
    ROW(name, (GET(Size, name, &items, &total), Dims{items, total}), sizes);
  ROW("has", TF_OpKernelConstruction_HasAttr(attrs, "flag", status), true);
  ROW("has not", TF_OpKernelConstruction_HasAttr(attrs, "unknown", status), false);
  return nullptr;
}

static void inspect(void*, TF_OpKernelContext* call) {
  TF_Tensor* tensor;
  ROW("inputs", TF_NumInputs(call), 3);
  ROW("outputs", TF_NumOutputs(call), 1);
  ROW("input type", TF_InputDatatype(call, 0), TF_INT32);
  ROW("output type", TF_ExpectedOutputDataType(call, 0), TF_FLOAT);
  CODE("bad index", TF_GetInput(call, 3, &tensor, status), 11);
  TF_InputRange_Args range = {TF_InputRange_Args_STRUCT_SIZE, nullptr, 0, 0, status};
  TF_InputRange(call, "rest", &range);
  ROW("range", (Dims{range.start, range.stop}), Dims{1, 3});
  int64_t dims[] = {1, 2};
  TF_AllocatorAttributes where = {TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE, true};
  tensor = TF_AllocateTemp(call, TF_DOUBLE, dims, 2, &where, status);
  ROW("temporary", TF_TensorByteSize(tensor), 16);
  TF_DeleteTensor(tensor);
  int candidates[] = {1, 2}, forwarded;
  TF_DeleteTensor(
      TF_ForwardInputOrAllocateOutput(call, candidates, 2, 0, dims, 2, &forwarded, status));
  ROW("the input that nobody holds is forwarded", forwarded, 2);
}

static void constant(const char* name, TF_DataType dtype, int priority,
                     void (*compute)(void*, TF_OpKernelContext*)) {
  TF_KernelBuilder* builder = TF_NewKernelBuilder(name, "CPU", nullptr, compute, nullptr);
  TF_KernelBuilder_TypeConstraint(builder, "T", dtype, status);
  TF_KernelBuilder_Priority(builder, priority);
  TF_RegisterKernelBuilder(name, builder, status);
}

static void register_all() {
  for (auto name :
       {"Counted", "Unimplemented", "Twice", "Failing", "Stillborn", "Silent", "Typed"}) {
    define(name, {"x: T"}, {"y: T"}, {"T: realnumbertype", "n: int >= 0 = 0"});
  }
  implement(
      "Counted", pass_through,
      [](TF_OpKernelConstruction*) -> void* { return created++, &created; },
      [](void* state) { destroyed += state == &created; });
  implement("Twice", pass_through);
  implement("Twice", pass_through);
  implement("Silent", do_nothing);
  implement("Failing", [](void*, TF_OpKernelContext* call) {
    TF_SetStatus(status, TF_DATA_LOSS, "first reason");
    TF_OpKernelContext_Failure(call, status);
    TF_SetStatus(status, TF_ABORTED, "second reason");
    TF_OpKernelContext_Failure(call, status);
  });
  implement("Stillborn", pass_through, [](TF_OpKernelConstruction* attrs) -> void* {
    TF_SetStatus(status, TF_OUT_OF_RANGE, "no kernel");
    TF_OpKernelConstruction_Failure(attrs, status);
    return nullptr;
  });
  constant("Typed", TF_FLOAT, 0, do_nothing);
  constant("Typed", TF_FLOAT, 1, pass_through);
  define("Inspect", {"first: int32", "rest: N * T"}, {"y: T"}, {"N: int", "T: {float, double}"});
  implement("Inspect", inspect);
  define("Attrs", {}, {"y: float"},
         {"big: int", "ints: list(int) >= 2", "real: float = -2.5", "reals: list(float)",
          "flag: bool = true", "flags: list(bool)", "dtype: type = DT_HALF", "dtypes: list(type)",
          "mode: {'x', 'a;bc'}", "names: list(string)", "table: tensor", "shapes: list(shape)",
          "shape: shape = { dim { size: 2 } dim { size: -1 } }", "none: list(int) = []"});
  implement("Attrs", do_nothing, read_attrs);
}

static TFE_Op* with_attrs(const char* mode, int int_count) {
  TFE_Op* result = op("Attrs");
  int64_t ints[] = {4, 5, 6};
  float reals[] = {0.5, 2};
  unsigned char flags[] = {0, 9};
  TF_DataType dtypes[] = {TF_BOOL, TF_INT8};
  const void* names[] = {"ab", "cde"};
  size_t lengths[] = {2, 3};
  const int64_t* shapes[] = {ints, ints};
  int ranks[] = {1, 2};
  TFE_OpSetAttrInt(result, "big", 1LL << 40);
  TFE_OpSetAttrIntList(result, "ints", ints, int_count);
  TFE_OpSetAttrFloatList(result, "reals", reals, 2);
  TFE_OpSetAttrBoolList(result, "flags", flags, 2);
  TFE_OpSetAttrTypeList(result, "dtypes", dtypes, 2);
  TFE_OpSetAttrString(result, "mode", mode, std::strlen(mode));
  TFE_OpSetAttrStringList(result, "names", names, lengths, 2);
  TFE_OpSetAttrShapeList(result, "shapes", shapes, ranks, 2, status);
  TF_Tensor* table = allocate({}, 4);
  *static_cast<float*>(TF_TensorData(table)) = 7;
  TFE_OpSetAttrTensor(result, "table", table, status);
  *static_cast<float*>(TF_TensorData(table)) = 8;
  TF_DeleteTensor(table);
  return result;
}

static void many_attrs(Handle x) {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder("Wide");
  TF_OpDefinitionBuilderAddInput(builder, "x: float");
  TF_OpDefinitionBuilderAddOutput(builder, "y: float");
  auto name = [](int index) { return "a" + std::to_string(index); };
  for (int n = 0; n < 100; n++) TF_OpDefinitionBuilderAddAttr(builder, (name(n) + ": int").c_str());
  TF_RegisterOpDefinition(builder, status);
  implement("Wide", pass_through, [](TF_OpKernelConstruction* attrs) -> void* {
    int64_t last;
    ROW("the last of 100 attrs", (GET(Int64, "a99", &last), last), 99);
    return nullptr;
  });
  TFE_Op* wide = op("Wide", {x});
  for (int n = 0; n < 100; n++) TFE_OpSetAttrInt(wide, name(n).c_str(), n);
  ROW("an op with 100 attrs", values_of(run(wide)), Floats{1, 2});
}

int main() {
  TF_DeleteKernelBuilder(nullptr);
  TF_DeleteOpDefinitionBuilder(nullptr);
  TF_DeleteShapeHandle(nullptr);
  TF_DeleteDimensionHandle(nullptr);
  register_all();
  open_context();
  Handle x = floats({2}, {1, 2});
  for (int n = 0; n < 2; n++) ROW("runs", values_of(run(op("Counted", {x}))), Floats{1, 2});
  ROW("created once", created, 1);
  TFE_OpSetAttrInt(op("Counted", {x}), "n", 1);
  ROW("and again for other attrs", (run(kept_ops.back()), created), 2);
  TFE_OpSetAttrInt(op("Counted", {x}), "n", -1);
  CODE("below the minimum", run(kept_ops.back()), 3);
  TFE_ContextClearCaches(context);
  ROW("deleted with the caches", destroyed, 2);

  CODE("no kernel", run(op("Unimplemented", {x})), 5);
  CODE("none for the dtype", run(op("Typed", {ints({}, {1})})), 5);
  ROW("priority", values_of(run(op("Typed", {x}))), Floats{1, 2});
  CODE("two kernels", run(op("Twice", {x})), 3);
  CODE("failure", run(op("Failing", {x})), TF_DATA_LOSS);
  ROW("its text", mentions("first reason"), true);
  CODE("failure to create", run(op("Stillborn", {x})), TF_OUT_OF_RANGE);
  ROW("no output", TFE_TensorHandleDim(run(op("Silent", {x})), 0, status), 0);

  Handle rest[] = {x, owned(TF_FLOAT, {2}, Floats{5, 6})};
  TFE_Op* inspection = op("Inspect", {ints({}, {1})});
  TFE_OpAddInputList(inspection, rest, 2, status);
  TFE_DeleteTensorHandle(rest[1]);
  ROW("forwarded values", values_of(run(inspection)), Floats{5, 6});

  CODE("attrs", run(with_attrs("a;bc", 3)), 0);
  CODE("not a choice", run(with_attrs("y", 3)), 3);
  CODE("list too short", run(with_attrs("x", 1)), 3);
  many_attrs(x);
  CODE("no such library", TF_LoadLibrary("./no_such_plugin.so", status), 5);
  return finish();
}
