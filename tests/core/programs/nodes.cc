// What functions promise about their nodes and parameters, and what ops promise about results.
#include <pthread.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "definitions.h"
#include "plugin_ops.h"
#include "tfbuf/c_api.h"

static void add(string bytes) {
  TFE_ContextAddFunctionDef(context, bytes.data(), bytes.size(), status);
}

static std::atomic<int> live_counters;

// y is the number of the kernel's calls.
static void define_counter(const char* name, Specs attrs = {}) {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(builder, "x: float");
  TF_OpDefinitionBuilderAddOutput(builder, "y: float");
  for (auto spec : attrs) TF_OpDefinitionBuilderAddAttr(builder, spec);
  TF_OpDefinitionBuilderSetIsStateful(builder, true);
  TF_RegisterOpDefinition(builder, status);
  implement(
      name,
      [](void* calls, TF_OpKernelContext* call) {
        TF_Tensor* y = TF_AllocateOutput(call, 0, TF_FLOAT, nullptr, 0, 4, nullptr);
        *static_cast<float*>(TF_TensorData(y)) = ++*static_cast<int*>(calls);
        TF_DeleteTensor(y);
      },
      [](TF_OpKernelConstruction*) -> void* { return live_counters++, new int(0); },
      [](void* calls) { live_counters--, delete static_cast<int*>(calls); });
}

static Floats result(const char* name) { return values_of(run(op(name, {floats({}, {0})}))); }

static string twice(string name, string type) {
  return function(name, node("a", type, {"x"}) + node("b", type, {"a:y:0"}), "b:y:0");
}

static void stateful_nodes() {
  define_counter("Count");
  add(twice("two_nodes", "Count"));
  add(definition("one_node", "Count", true));
  add(twice("two_calls", "one_node"));
  add(definition("unrelated", "Neg"));
  for (float call : {1, 2}) {
    for (auto name : {"Count", "two_nodes", "one_node", "two_calls"}) {
      ROW(name, result(name), Floats{call});
    }
  }
  ROW("one for each node and call site", live_counters.load(), 6);
  TFE_ContextRemoveFunction(context, "unrelated", status);
  ROW("removing another function keeps the state", result("two_calls"), Floats{3});
  TFE_ContextRemoveFunction(context, "one_node", status);
  ROW("kernels go with their function", live_counters.load(), 3);
  add(function("one_node", node("n", "Neg", {"x"}), "n:y:0"));
  ROW("a caller finds the new callee", result("two_calls"), Floats{0});
  TFE_ContextClearCaches(context);
  ROW("and with the caches", live_counters.load(), 0);
  ROW("after which they start afresh", result("two_nodes"), Floats{1});
}

static Floats count_with(string word, float real) {
  TF_Tensor* words = allocate({}, sizeof(TF_TString), TF_STRING);
  TF_StringCopy(static_cast<TF_TString*>(TF_TensorData(words)), word.data(), word.size());
  TFE_Op* counter = op("CountWith", {floats({}, {0})});
  TFE_OpSetAttrTensor(counter, "words", words, status);
  TFE_OpSetAttrFloat(counter, "real", real);
  TF_DeleteTensor(words);
  return values_of(run(counter));
}

static void stateful_attrs() {
  define_counter("CountWith", {"words: tensor", "real: float", "f: list(func) = []"});
  string margin(1000, 'x');
  for (float call : {1, 2}) {
    for (string word : {string(), string("a"), margin + "a" + margin, margin + "b" + margin}) {
      ROW("equal strings", count_with(word, NAN), Floats{call});
    }
    for (int id = 0; id < 1100; ++id) {
      if (count_with("a", id) != Floats{call}) ROW("none is evicted", id, -1);
    }
  }
  const TFE_Op* with_attr = op("Neg", {floats({}, {0})});
  TFE_Op* taker = op("CountWith");
  TFE_OpSetAttrFunctionList(taker, "f", &with_attr, 1);
  CODE("a function's own attrs are not dropped", run(taker), TF_UNIMPLEMENTED);
}

static void missing_outputs() {
  define("FirstOnly", {"x: float"}, {"y: float", "rest: N * float"}, {"N: int = 2"});
  implement("FirstOnly", pass_through);
  string first = node("n", "FirstOnly", {"x"});
  add(function("unread", first, "n:y:0"));
  add(function("returned", first, "n:rest:1"));
  add(function("read", first + node("m", "Neg", {"n:rest:0"}), "m:y:0"));
  ROW("an output that nothing reads", result("unread"), Floats{0});
  CODE("one that is returned", result("returned"), TF_INTERNAL);
  ROW("is named", mentions("FirstOnly") && mentions("output 2"), true);
  CODE("one that is read", result("read"), TF_INTERNAL);
  define("Careless", {"x: float"}, {"y: double"});
  implement("Careless", [](void*, TF_OpKernelContext* call) {
    TF_DeleteTensor(TF_AllocateOutput(call, 0, TF_FLOAT, nullptr, 0, 4, nullptr));
  });
  CODE("a refusal that the kernel ignores", result("Careless"), TF_INTERNAL);
}

static void many_arguments() {
  std::vector<string> inputs, outputs;
  Specs input_specs, output_specs;
  for (int index = 0; index < 40; ++index) {
    string type = index % 3 ? ": float" : ": N * int32";
    inputs.push_back("x" + show(index) + type);
    outputs.push_back("y" + show(index) + type);
  }
  for (const string& spec : inputs) input_specs.push_back(spec.c_str());
  for (const string& spec : outputs) output_specs.push_back(spec.c_str());
  define("Wide", input_specs, output_specs, {"N: int"});
  implement("Wide", [](void*, TF_OpKernelContext* call) {
    for (int step = 0; step < 40; ++step) {  // in no order
      string name = "x" + show(step * 17 % 40);
      TF_InputRange_Args range = {TF_InputRange_Args_STRUCT_SIZE, nullptr, 0, 0, status};
      TF_InputRange(call, name.c_str(), &range);
      for (int index = range.start; index < range.stop; ++index) {
        TF_Tensor* input;
        TF_GetInput(call, index, &input, status);
        TF_SetOutput(call, index, input, status);
        TF_OpKernelContext_Failure(call, status);
        TF_DeleteTensor(input);
      }
    }
  });
  TFE_Op* wide = op("Wide");
  std::vector<Handle> given;
  for (int index = 0; index < 40; ++index) {
    Handle pair[] = {ints({}, {index}), ints({}, {-index})};
    if (index % 3) {
      TFE_OpAddInput(wide, given.emplace_back(floats({}, {0})), status);
    } else {
      TFE_OpAddInputList(wide, pair, 2, status);
      given.insert(given.end(), pair, pair + 2);
    }
  }
  std::vector<Handle> made(given.size());
  int count = made.size();
  CODE("it runs", TFE_Execute(wide, made.data(), &count, status), 0);
  ROW("each output is its input", made == given, true);
  for (Handle handle : made) keep(handle);
}

// The table grows several times while another thread reads it.
static void many_ops() {
  std::atomic<bool> is_done = false;
  int misses = 0;
  std::thread reader([&] {
    char name[8];
    while (!is_done) {
      for (auto wanted : {"Neg", "Count", "Sum"}) {  // one address, so that no hint helps
        TFE_Op* found = TFE_NewOp(context, std::strcpy(name, wanted), nullptr);
        misses += found == nullptr;
        TFE_DeleteOp(found);
      }
    }
  });
  for (int index = 0; index < 5000; ++index) {
    define(("Op" + show(index)).c_str(), {"x: float"}, {"y: float"});
    implement(("Op" + show(index)).c_str(), pass_through);
  }
  is_done = true;
  reader.join();
  for (int index = 0; index < 5000; ++index) misses += result(("Op" + show(index)).c_str()).empty();
  ROW("every op is found", misses, 0);
}

static void parameter_shapes() {
  add(definition("rows_of_two", "Neg") + parameter_shape({-1, 2}));
  add(definition("calls_it", "rows_of_two", true));
  for (auto name : {"rows_of_two", "calls_it"}) {
    CODE("any number of rows", run(op(name, {floats({3, 2}, Floats(6))})), 0);
    CODE("another rank", run(op(name, {floats({2}, Floats(2))})), 3);
    CODE("another size", run(op(name, {floats({2, 3}, Floats(6))})), 3);
    ROW("is explained", mentions("'x'") && mentions("(-1, 2)") && mentions("(2, 3)"), true);
  }
  TF_ExecutionContext* graph = TF_CreateFunction("traced", status);
  int64_t dims[] = {2};
  TF_AbstractTensor* x = TF_AddFunctionParameter(graph, TF_FLOAT, {1, dims}, status);
  TF_OutputList* results = TF_NewOutputList();
  TF_OutputListPushBack(results, x, status);
  TF_AbstractFunction* traced = TF_FinalizeFunction(graph, results, status);
  TFE_ContextAddFunction(context, reinterpret_cast<TF_Function*>(traced), status);
  CODE("a placeholder's shape", run(op("traced", {floats({2}, Floats(2))})), 0);
  CODE("is enforced", run(op("traced", {floats({3}, Floats(3))})), 3);
  TF_DeleteAbstractFunction(traced);
  TF_DeleteOutputList(results);
  TF_DeleteAbstractTensor(x);
}

// Runs the op, and gives the number of counted copies, or -1 if its result is wrong.
static int64_t copies_to_align(TFE_Op* op, Floats expected) {
  int64_t before = TFBUF_ReadCounter(TFBUF_COPIES);
  Handle result = run(op);
  bool is_right = TFBUF_IsAligned(data_of(result), 64) && values_of(result) == expected;
  return is_right ? TFBUF_ReadCounter(TFBUF_COPIES) - before : -1;
}

static void alignment() {
  define("Aligned", {"x: float"}, {"y: float"});
  implement("Aligned", [](void*, TF_OpKernelContext* call) {
    TF_Tensor* input;
    TF_GetInput(call, 0, &input, status);
    ROW("a kernel's input", TF_TensorIsAligned(input), true);
    TF_SetOutput(call, 0, input, status);
    TF_DeleteTensor(input);
  });
  Handle x = floats({3}, {1, 2, 3}), zero = ints({1}, {0}), one = ints({1}, {1}),
         two = ints({1}, {2});
  std::memcpy(memory + 4, Floats{5, 6}.data(), 8);
  int64_t size = 2;
  Handle import = keep(TFBUF_WrapStrided(TF_FLOAT, &size, nullptr, 1, memory + 4, 8, 0, false,
                                         nullptr, nullptr, status));
  ROW("an aligned slice", copies_to_align(op("Slice", {x, zero, two}), {1, 2}), 0);
  ROW("a slice", copies_to_align(op("Slice", {x, one, two}), {2, 3}), 1);
  ROW("an empty one", copies_to_align(op("Slice", {x, one, zero}), {}), 0);
  ROW("StridedSlice", copies_to_align(op("StridedSlice", {x, one, two, one}), {2}), 1);
  ROW("Identity", copies_to_align(op("Identity", {import}), {5, 6}), 1);
  ROW("Reshape", copies_to_align(op("Reshape", {import, two}), {5, 6}), 1);
  ROW("a plugin", copies_to_align(op("Aligned", {import}), {5, 6}), 1);
  string rows = node("n", "Neg", {"x"}) + node("u", "Unpack", {"n:y:0"}, attr("num", number(3, 3)));
  add(function("row", rows, "u:output:1"));
  add(function("row_to_plugin", rows + node("p", "Aligned", {"u:output:1"}), "p:y:0"));
  ROW("a function", copies_to_align(op("row", {x}), {-2}), 1);
  ROW("within one", copies_to_align(op("row_to_plugin", {x}), {-2}), 1);
}

static string branching_to(string name, string callee) {
  string branch = field(10, field(1, callee));
  string attrs = attr("then_branch", branch) + attr("else_branch", branch) +
                 attr("Tout", field(1, number(6, TF_FLOAT)));
  return function(name, node("n", "If", {"x", "x"}, attrs), "n:output:0");
}

static void* nest(void*) {
  // A product, a broadcast and a plugin: kernels with large frames, at the deepest point.
  string outer = node("m", "MatMul", {"x", "x"}, attr("transpose_b", number(5, 1)));
  string sum = node("n", "AddV2", {"m:product:0", "x"});
  add(function("level0", outer + sum + node("c", "Count", {"x"}), "n:z:0"));
  for (int level = 1; level <= 65; ++level) {
    string name = "level" + show(level), callee = "level" + show(level - 1);
    add(level % 2 ? branching_to(name, callee) : function(name, node("n", callee, {"x"}), "n:y:0"));
  }
  CODE("past the limit", result("level65"), 3);
  ROW("the cause is kept", mentions("limit of 64") && std::strlen(TF_Message(status)) < 900, true);
  Handle deepest = run(op("level64", {floats({90, 1}, Floats(90, 2))}));
  ROW("at the limit", values_of(deepest) == Floats(90 * 90, 6), true);
  CODE("freed", TFE_ContextRemoveFunction(context, "level0", status), 0);
  return nullptr;
}

static void small_stack() {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // which make frames larger
  pthread_attr_setstacksize(&attributes, 64 << 10);
#endif
  pthread_attr_setguardsize(&attributes, 1 << 20);
  pthread_create(&thread, &attributes, nest, nullptr);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

int main() {
  for (auto table : {stateful_nodes, stateful_attrs, missing_outputs, many_arguments, many_ops,
                     parameter_shapes, alignment, small_stack}) {
    open_context();
    table();
    tidy();
    TFE_DeleteContext(context);
    ROW("live storages", TFBUF_ReadCounter(TFBUF_LIVE_STORAGES), 0);
    ROW("live kernels", live_counters.load(), 0);
  }
  TF_DeleteStatus(status);
}
