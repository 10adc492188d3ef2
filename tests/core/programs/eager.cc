// Eager execution, wherever TensorFlow and tfbuf agree.
#include <atomic>
#include <thread>

#include "rows.h"

static Handle x, matrix;

static void contexts() {
  ROW("version", std::string(TF_Version(), 4), "2.22");
  TF_DeviceList* devices = TFE_ContextListDevices(context, status);
  ROW("devices", TF_DeviceListCount(devices), 1);
  ROW("name", TF_DeviceListName(devices, 0, status), kHost);
  ROW("type", TF_DeviceListType(devices, 0, status), "CPU");
  ROW("memory", TF_DeviceListMemoryBytes(devices, 0, status) > 0, true);
  ROW("incarnation", TF_DeviceListIncarnation(devices, 0, status) != 0, true);
  CODE("no such device", TF_DeviceListName(devices, 1, status), 3);
  TF_DeleteDeviceList(devices);

  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_WARN);
  ROW("policy here", TFE_ContextGetDevicePlacementPolicy(context), TFE_DEVICE_PLACEMENT_WARN);
  std::thread([] {
    ROW("policy elsewhere", TFE_ContextGetDevicePlacementPolicy(context),
        TFE_DEVICE_PLACEMENT_SILENT);
  }).join();

  TFE_ContextOptions* options = TFE_NewContextOptions();
  CODE("config leaves an old error", TFE_ContextOptionsSetConfig(options, "", 0, status), 3);
  TF_SetStatus(status, TF_OK, "");
  CODE("config", TFE_ContextOptionsSetConfig(options, "\x10\x01\x32\x02\x20\x01", 6, status), 0);
  CODE("cut config", TFE_ContextOptionsSetConfig(options, "\x32\x09\x20", 3, status), 3);
  TFE_DeleteContextOptions(options);
}

static void device_memory() {
  int64_t dims[] = {2, 3};
  TF_Tensor* tensor = TFE_AllocateHostTensor(context, TF_DOUBLE, dims, 2, status);
  ROW("host tensor", TF_TensorByteSize(tensor), 48);
  TF_DeleteTensor(tensor);
  freed = {};
  Handle handle = TFE_NewTensorHandleFromDeviceMemory(context, kHost, TF_FLOAT, dims, 2, memory, 24,
                                                      deallocate, nullptr, status);
  ROW("pointer", data_of(handle) == memory, true);
  ROW("size", TFE_TensorHandleDeviceMemorySize(handle, status), 24);
  TFE_TensorDebugInfo* info = TFE_TensorHandleTensorDebugInfo(handle, status);
  ROW("debug rank", TFE_TensorDebugInfoOnDeviceNumDims(info), 2);
  ROW("debug dim", TFE_TensorDebugInfoOnDeviceDim(info, 1), 3);
  TFE_DeleteTensorDebugInfo(info);
  TFE_DeleteTensorHandle(handle);
  ROW("freed", freed.calls, 1);
  Handle copy = keep(TFE_TensorHandleCopyToDevice(x, context, "CPU:0", status));
  ROW("a copy to the host shares", data_of(copy) == data_of(x), true);
  CODE("copy to a GPU", TFE_TensorHandleCopyToDevice(x, context, "GPU:0", status), 3);
}

static void devices() {
  struct {
    const char* name;
    int set, executed;
  } cases[] = {
      {"", 0, 0},        {kHost, 0, 0},           {"/device:CPU:0", 0, 0}, {"/cpu:0", 0, 0},
      {"/CPU:0", 0, 0},  {"GPU:0", 3, 0},         {"/device:GPU:0", 0, 3}, {"/gpu:0", 0, 3},
      {"/task:x", 3, 0}, {"/device:CPU:*", 0, 0}, {"/job:localhost", 0, 0}};
  for (auto [name, set, executed] : cases) {
    TFE_Op* negate = op("Neg", {x});
    CODE(name, TFE_OpSetDevice(negate, name, status), set);
    CODE(name, run(negate), executed);
  }
}

static void results() {
  ROW("AddV2", values_of(run(op("AddV2", {x, x}))), Floats{2, 4, 6});
  ROW("MatMul", values_of(run(op("MatMul", {matrix, matrix}))), Floats{7, 10, 15, 22});
  ROW("Identity shares", data_of(run(op("Identity", {x}))) == data_of(x), true);
  ROW("Reshape shares", data_of(run(op("Reshape", {x, ints({2}, {1, 3})}))) == data_of(x), true);
  ROW("Transpose is compact", values_of(run(op("Transpose", {matrix, ints({2}, {1, 0})}))),
      Floats{1, 3, 2, 4});
  ROW("BroadcastTo is compact", values_of(run(op("BroadcastTo", {x, ints({2}, {2, 3})}))),
      Floats{1, 2, 3, 1, 2, 3});
  ROW("negative axis", values_of(run(op("Sum", {matrix, ints({}, {-1})}))), Floats{3, 7});
  ROW("no axes", values_of(run(op("Sum", {x, ints({0}, {})}))), Floats{1, 2, 3});
  ROW("int64 axis", values_of(run(op("Sum", {x, keep(owned(TF_INT64, {}, Dims{0}))}))), Floats{6});
}

static void refusals() {
  Handle truth = keep(owned<char>(TF_BOOL, {1, 1}, {1}));
  CODE("unknown op", TFE_NewOp(context, "NoSuchOp", status), 5);
  CODE("mixed dtypes are added", op("AddV2", {x, ints({}, {1})}), 0);
  CODE("and refused later", run(kept_ops.back()), 3);
  CODE("bool AddV2", run(op("AddV2", {truth, truth})), 3);
  ROW("inputs stay", TFE_OpGetFlatInputCount(kept_ops.back(), status), 2);
  CODE("bool MatMul", run(op("MatMul", {truth, truth})), 3);
  CODE("float axis", run(op("Sum", {x, x})), 3);
  CODE("no broadcast", run(op("AddV2", {x, matrix})), 3);
  CODE("inner mismatch", run(op("MatMul", {matrix, floats({1, 1}, {1})})), 3);
  CODE("rank 1", run(op("MatMul", {x, x})), 3);
  CODE("axis out of range", run(op("Sum", {x, ints({}, {1})})), 3);
  CODE("repeated axis", run(op("Sum", {matrix, ints({2}, {0, 0})})), 3);
  CODE("division by zero", run(op("Div", {ints({}, {1}), ints({}, {0})})), 3);
  CODE("too few inputs", run(op("AddV2", {x})), 3);
  CODE("missing attr", run(op("Cast", {x})), 5);
  CODE("errors do not linger", run(op("Neg", {x})), 0);
}

static void attrs() {
  TFE_Op* product = op("MatMul", {matrix, matrix});
  TFE_OpSetAttrBool(product, "transpose_a", true);
  TFE_OpSetAttrBool(product, "transpose_a", false);
  TFE_OpSetAttrType(product, "T", TF_INT32);
  TFE_OpSetAttrInt(product, "unknown", 1);
  ROW("the first value stays", values_of(run(product)), Floats{10, 14, 14, 20});
  ROW("inputs are dropped", TFE_OpGetFlatInputCount(product, status), 0);
  for (int n = 0; n < 2; n++) TFE_OpAddInput(product, matrix, status);
  ROW("flat input", TFE_OpGetFlatInput(product, 1, status) == matrix, true);
  ROW("attrs stay", values_of(run(product)), Floats{10, 14, 14, 20});
  TFE_OpReset(product, "Neg", nullptr, status);
  TFE_OpAddInput(product, x, status);
  ROW("name", TFE_OpGetName(product, status), "Neg");
  ROW("context", TFE_OpGetContext(product, status) == context, true);
  ROW("device", TFE_OpGetDevice(product, status), "");
  ROW("reset", values_of(run(product)), Floats{-1, -2, -3});

  product = op("MatMul", {matrix, matrix});
  TFE_OpSetAttrInt(product, "transpose_a", 1);
  CODE("wrong kind", run(product), 3);
  TFE_Op* negate = op("Neg");
  TFE_OpSetAttrType(negate, "T", TF_DOUBLE);
  CODE("T set beforehand", TFE_OpAddInput(negate, x, status), 0);
  CODE("refuses another", run(negate), 3);

  unsigned char is_list = 9;
  ROW("attr type", TFE_OpGetAttrType(product, "transpose_a", &is_list, status), TF_ATTR_BOOL);
  ROW("not a list", is_list, 0);
  ROW("by name", TFE_OpNameGetAttrType(context, "Squeeze", "squeeze_dims", &is_list, status),
      TF_ATTR_INT);
  ROW("a list", is_list, 1);
  CODE("unknown attr", TFE_OpGetAttrType(product, "unknown", &is_list, status), 3);
  CODE("unknown input", TFE_OpGetInputLength(product, "unknown", status), 3);
  CODE("unknown op", TFE_OpNameGetAttrType(context, "NoSuchOp", "T", &is_list, status), 5);
}

static void lists() {
  std::vector<Handle> many(20, x);
  TFE_Op* sum = op("AddN");
  TFE_OpAddInputList(sum, many.data(), 20, status);
  ROW("input length", TFE_OpGetInputLength(sum, "inputs", status), 20);
  ROW("output length", TFE_OpGetOutputLength(sum, "sum", status), 1);
  ROW("N is inferred", values_of(run(sum)), Floats{20, 40, 60});
  CODE("one at a time", run(sum = op("AddN", {x, x})), 3);
  TFE_OpSetAttrInt(sum, "N", 2);
  TFE_OpSetAttrType(sum, "T", TF_FLOAT);
  ROW("works with attrs", values_of(run(sum)), Floats{2, 4, 6});
  CODE("a list for a tensor", TFE_OpAddInputList(op("Neg"), many.data(), 1, status), 3);

  many[1] = ints({}, {7});
  TFE_Op* identity = op("IdentityN");
  TFE_OpAddInputList(identity, many.data(), 20, status);
  Handle outputs[30] = {x};
  int count = 19;
  CODE("too little room", TFE_Execute(identity, outputs, &count, status), 3);
  ROW("changes nothing", outputs[0] == x && count == 19, true);
  count = 30;
  CODE("spare room", TFE_Execute(identity, outputs, &count, status), 0);
  ROW("is lowered", count, 20);
  ROW("types are inferred", TFE_TensorHandleDataType(outputs[1]), TF_INT32);
  for (int n = 0; n < count; n++) keep(outputs[n]);
  outputs[0] = x;
  TFE_Execute(op("AddV2", {x, matrix}), outputs, &count, status);
  ROW("a failed kernel leaves NULL", outputs[0] == nullptr, true);
  ROW("and the real count", count, 1);
}

static void reuse() {
  for (bool is_held : {false, true}) {
    Handle input = owned(TF_FLOAT, {2}, Floats{1, 2});
    void* data = data_of(input);
    TFE_Op* negate = op("Neg", {input});
    is_held ? (void)keep(input) : TFE_DeleteTensorHandle(input);
    Handle output = run(negate);
    ROW("reused unless held", data_of(output) == data, !is_held);
    ROW("values", values_of(output), Floats{-1, -2});
  }
}

static void threads() {
  std::atomic<int> right{0};
  std::vector<std::thread> workers;
  auto work = [&] {
    TF_Status* own = TF_NewStatus();
    for (int round = 0; round < 500; round++) {
      TFE_Op* add = TFE_NewOp(context, "AddV2", own);
      Handle sum;
      int count = 1;
      for (int n = 0; n < 2; n++) TFE_OpAddInput(add, x, own);
      TFE_Execute(add, &sum, &count, own);
      right += static_cast<float*>(TFE_TensorHandleDevicePointer(sum, own))[2] == 6;
      TFE_DeleteTensorHandle(sum);
      TFE_DeleteOp(add);
    }
    TF_DeleteStatus(own);
  };
  for (int n = 0; n < 8; n++) workers.emplace_back(work);
  for (auto& worker : workers) worker.join();
  ROW("eight threads, one context", right.load(), 4000);
}

int main() {
  TFE_DeleteContext(nullptr);
  TFE_DeleteContextOptions(nullptr);
  TFE_DeleteOp(nullptr);
  TFE_DeleteTensorDebugInfo(nullptr);
  TF_DeleteDeviceList(nullptr);
  TF_DeleteLibraryHandle(nullptr);
  open_context();
  x = floats({3}, {1, 2, 3});
  matrix = floats({2, 2}, {1, 2, 3, 4});
  for (auto table :
       {contexts, device_memory, devices, results, refusals, attrs, lists, reuse, threads}) {
    table();
  }
  return finish();
}
