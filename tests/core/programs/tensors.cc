// Tensors, strings, buffers, statuses, handles and DLPack, wherever TensorFlow and tfbuf agree.
#include <cerrno>

#include "managed.h"
#include "tensorflow/c/eager/dlpack.h"

using namespace tensorflow;

static void data_types() {
  const int sizes[] = {0, 4, 8, 4, 1, 2, 1, 0, 8, 8, 1, 1, 1, 4, 2, 2, 2, 2, 16,
                       2, 0, 0, 4, 8, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0};
  for (int n = 0; n < 37; n++) ROW("size " + show(n), TF_DataTypeSize(TF_DataType(n)), sizes[n]);
  for (int n : {101, 999, -1}) ROW("size " + show(n), TF_DataTypeSize(TF_DataType(n)), 0);
  ROW("packed int4", !allocate({4}, 2, TF_INT4), true);
}

static void new_tensor() {
  ROW("alignment", TF_TensorDefaultAlignment(), 64);
  for (int offset : {0, 1, 4, 8, 16, 32}) {
    for (int count : {0, 4}) {
      std::string name = "offset " + show(offset) + ", count " + show(count);
      std::memcpy(memory + offset, "sixteen letters.", 16);
      TF_Tensor* tensor = wrap({count}, memory + offset, count * 4);
      ROW(name + " shares", TF_TensorData(tensor) == memory + offset, offset == 0);
      ROW(name + " freed at once", freed.calls, offset != 0);
      ROW(name + " bytes", std::memcmp(TF_TensorData(tensor), "sixteen letters.", count * 4), 0);
      ROW(name + " aligned", TF_TensorIsAligned(tensor), true);
      ROW(name + " moves", TF_TensorMaybeMove(tensor) == tensor, offset != 0);
      TF_DeleteTensor(tensor);
      ROW(name + " freed once", freed.calls, 1);
      ROW(name + " arguments",
          freed.data == memory + offset && freed.length == count * 4u && freed.arg == &freed, true);
    }
  }
  std::memset(memory, 0, sizeof memory);
  TF_Tensor* tensor = wrap({1}, memory + 8, 24, TF_STRING);
  ROW("unaligned strings are shared", TF_TensorData(tensor) == memory + 8, true);
  ROW("and count as aligned", TF_TensorIsAligned(tensor), true);
  TF_DeleteTensor(tensor);
  ROW("too short", !wrap({4}, memory, 15) && freed.calls == 1, true);
  ROW("bytes overflow", !wrap({1LL << 62}, memory, 16) && freed.calls == 1, true);

  tensor = wrap({2}, memory, 64);
  ROW("too long", TF_TensorByteSize(tensor), 64);
  Handle handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  ROW("a handle keeps the memory", freed.calls, 0);
  tensor = TFE_TensorHandleResolve(handle, status);
  ROW("too long, through a handle", TF_TensorByteSize(tensor), 64);
  TF_TensorBitcastFrom(tensor, TF_INT64, tensor, nullptr, 0, status);
  ROW("too long, through a bitcast", TF_TensorByteSize(tensor), 64);
  TFE_DeleteTensorHandle(handle);
  TF_DeleteTensor(tensor);
  ROW("the last sharer frees", freed.calls, 1);

  tensor = wrap({0}, nullptr, 0);
  ROW("NULL and empty", tensor && TF_TensorIsAligned(tensor), true);
  TF_DeleteTensor(tensor);
  ROW("NULL and empty is freed", freed.calls, 1);
}

static void shapes() {
  struct {
    Dims dims;
    size_t length;
    int count;
  } cases[] = {{{}, 4, 1},           {{2, 0}, 0, 0},      {{2, 0}, 8, 0},
               {{2, 3}, 24, 6},      {{2}, 100, 2},       {{0, 1LL << 40, 1LL << 40}, 0, 0},
               {Dims(253, 1), 4, 1}, {Dims(254, 1), 4, 1}};
  for (auto& [dims, length, count] : cases) {
    for (TF_Tensor* tensor : {wrap(dims, memory, length), allocate(dims, length)}) {
      Dims read;
      for (int axis = 0; axis < TF_NumDims(tensor); axis++) read.push_back(TF_Dim(tensor, axis));
      ROW("dims", read, dims);
      ROW("count", TF_TensorElementCount(tensor), count);
      ROW("byte size", TF_TensorByteSize(tensor), length);
      ROW("type", TF_TensorType(tensor), TF_FLOAT);
      ROW("aligned data", TF_TensorData(tensor) && uintptr_t(TF_TensorData(tensor)) % 64 == 0,
          true);
      TF_DeleteTensor(tensor);
    }
  }
  ROW("allocate too little", !allocate({4}, 15), true);
  ROW("allocate, bytes overflow", !allocate({1LL << 62}, 16), true);
}

static void reinterpreting() {
  TF_Tensor* source = allocate({2, 3}, 24);
  int64_t dims[] = {3, 1}, negative = -3;
  TF_SetShape(source, dims, 2);
  ROW("a smaller shape", TF_TensorElementCount(source), 3);
  ROW("keeps the byte size", TF_TensorByteSize(source), 24);
  ROW("a sole holder moves", TF_TensorMaybeMove(source) == source, true);

  TF_Tensor* target = wrap({4}, memory, 16);
  CODE("sizes differ", TF_TensorBitcastFrom(source, TF_DOUBLE, target, dims, 1, status), 3);
  ROW("target unchanged", TF_TensorData(target) == memory && freed.calls == 0, true);
  CODE("to string", TF_TensorBitcastFrom(source, TF_STRING, target, dims, 1, status), 3);
  CODE("negative", TF_TensorBitcastFrom(source, TF_INT32, target, &negative, 1, status), 3);
  CODE("bitcast", TF_TensorBitcastFrom(source, TF_INT32, target, dims, 1, status), 0);
  ROW("shares", TF_TensorData(target) == TF_TensorData(source), true);
  ROW("new type", TF_TensorType(target), TF_INT32);
  ROW("old buffer released", freed.calls, 1);
  ROW("shared memory does not move", !TF_TensorMaybeMove(source), true);
  CODE("onto itself", TF_TensorBitcastFrom(source, TF_UINT32, source, dims, 1, status), 0);
  TF_Tensor* strings = allocate({3}, 72, TF_STRING);
  CODE("from string", TF_TensorBitcastFrom(strings, TF_INT32, target, dims, 1, status), 3);
  for (TF_Tensor* tensor : {source, target, strings}) TF_DeleteTensor(tensor);
}

static std::string text_of(const TF_TString* string) {
  return std::string(TF_StringGetDataPointer(string), TF_StringGetSize(string));
}

static void strings() {
  const std::string text(100, 'x');
  TF_TString string, other;
  ROW("struct size", sizeof string, 24);
  int capacities[][2] = {{0, 22},    {22, 22},  {23, 31}, {32, 47},
                         {100, 111}, {60, 111}, {30, 63}, {5, 22}};
  TF_StringInit(&string);
  for (auto [size, capacity] : capacities) {
    TF_StringCopy(&string, text.data(), size);
    ROW("capacity for " + show(size), TF_StringGetCapacity(&string), capacity);
    ROW("kind", TF_StringGetType(&string), size > 22);
    ROW("first byte", *reinterpret_cast<uint8_t*>(&string), (size << 2 | (size > 22)) & 255);
    ROW("ends with NUL", TF_StringGetDataPointer(&string), text.substr(0, size));
  }
  TF_StringDealloc(&string);
  ROW("dealloc leaves a small string", text_of(&string), "xxxxx");
  TF_StringAssignView(&string, text.data(), 50);
  TF_StringDealloc(&string);
  ROW("and a plain view", TF_StringGetDataPointer(&string) == text.data(), true);
  ROW("view", show(TF_StringGetType(&string)) + show(TF_StringGetCapacity(&string)), "30");
  TF_StringCopy(&string, text.data(), 50);
  TF_StringDealloc(&string);
  ROW("but empties a large one", TF_StringGetSize(&string), 0);

  alignas(8) uint32_t offset[8] = {3 << 2 | 2, 24, 0, 0, 0, 0, 0x636261};
  ROW("offset kind", text_of(reinterpret_cast<TF_TString*>(offset)), "abc");
  ROW("offset capacity", TF_StringGetCapacity(reinterpret_cast<TF_TString*>(offset)), 0);

  static int references = 0;
  TStringOwnerCApi owner = {[](TStringOwnerCApi*) { references++; },
                            [](TStringOwnerCApi*) { return --references == 0; }, nullptr};
  TF_TString_AssignViewWithOwner(&string, text.data(), 9, &owner);
  ROW("an owned view holds", references, 1);
  TF_StringDealloc(&string);
  ROW("and lets go", references + TF_StringGetSize(&string), 0);

  TF_TString_Init(&other);
  TF_TString_Copy(&string, "ab", 2);
  TF_TString_Resize(&string, 30, '-');
  TF_TString_AppendN(&string, "cd", 2);
  ROW("resize and append", text_of(&string), "ab" + std::string(28, '-') + "cd");
  TF_TString_Assign(&other, &string);
  TF_TString_ResizeUninitialized(&string, 3);
  TF_TString_Append(&other, &string);
  TF_TString_Move(&string, &other);
  ROW("assign and move", text_of(&string) + text_of(&other), "ab" + std::string(28, '-') + "cdab-");
  TF_TString_Reserve(&other, 100);
  ROW("reserve", TF_TString_GetCapacity(&other), 111);
  TF_TString_Dealloc(&other);
  TF_TString_Dealloc(&string);
  TF_TString_AssignView(&string, text.data(), 3);
  TF_TString_GetMutableDataPointer(&string)[0] = 'y';
  ROW("writing to a view copies it", text_of(&string) + text[0], "yxxx");

  TF_Tensor* tensor = allocate({2}, 48, TF_STRING);
  auto* elements = static_cast<TF_TString*>(TF_TensorData(tensor));
  ROW("allocated strings are empty", text_of(elements) + text_of(elements + 1), "");
  TF_TString_AssignViewWithOwner(elements, text.data(), 9, &owner);
  Handle handle = TFE_NewTensorHandle(tensor, status);
  TF_Tensor* resolved = TFE_TensorHandleResolve(handle, status);
  ROW("resolve shares strings", TF_TensorData(resolved) == elements, true);
  TFE_DeleteTensorHandle(handle);
  TF_DeleteTensor(resolved);
  TF_DeleteTensor(tensor);
  ROW("the tensor releases its elements", references, 0);
  TF_TString_AssignViewWithOwner(reinterpret_cast<TF_TString*>(memory), text.data(), 9, &owner);
  TF_DeleteTensor(wrap({1}, memory, 24, TF_STRING));
  ROW("but not the caller's", references, 1);
}

static void buffers() {
  TF_Buffer* buffer = TF_NewBuffer();
  ROW("zeroed", sizeof *buffer == 24 && !buffer->data && !buffer->length, true);
  freed = {};
  buffer->data_deallocator = [](void*, size_t) { freed.calls++; };
  TF_DeleteBuffer(buffer);
  ROW("deallocates NULL data", freed.calls, 1);
  buffer = TF_NewBufferFromString(memory, 5);
  ROW("copies", buffer->data != memory && !std::memcmp(buffer->data, memory, 5), true);
  ROW("by value", TF_GetBuffer(buffer).data == buffer->data && buffer->data_deallocator, true);
  TF_DeleteBuffer(buffer);
  buffer = TF_NewBufferFromString(nullptr, 0);
  ROW("empty", buffer->data != nullptr, true);
  TF_DeleteBuffer(buffer);
}

static std::string payloads() {
  std::string text;
  auto visit = [](const char* key, const char* value, void* text) {
    *static_cast<std::string*>(text) += std::string(key) + "=" + value;
  };
  TF_ForEachPayload(status, visit, &text);
  return text;
}

static void statuses() {
  TF_SetStatus(status, TF_OK, "dropped");
  TF_SetPayload(status, "k", "ignored");
  ROW("OK holds nothing", TF_Message(status) + payloads(), "");
  for (int code : {17, 99, -1}) CODE("bad code", TF_SetStatus(status, TF_Code(code), "text"), 2);
  TF_SetPayload(status, "k", "old");
  TF_SetPayload(status, "k", "new");
  ROW("payload", TF_Message(status) + payloads(), "textk=new");
  TF_SetStatus(status, TF_ABORTED, TF_Message(status));
  ROW("own message", TF_Message(status) + payloads(), "text");
  TF_SetStatus(status, TF_ABORTED, nullptr);
  ROW("NULL message", TF_Message(status), "");
  const std::vector<int> groups[] = {
      {0},
      {ECANCELED},
      {EIO, 9999},
      {E2BIG, EFAULT, EINVAL, ENOTTY, ESPIPE, EDOM, ENAMETOOLONG, ENOSTR, EILSEQ, ENOTSOCK,
       EDESTADDRREQ, EPROTOTYPE, ENOPROTOOPT},
      {ETIME, ETIMEDOUT},
      {ENOENT, ESRCH, ENXIO, ENODEV},
      {EEXIST, EADDRNOTAVAIL, EALREADY},
      {EPERM, EACCES, EROFS},
      {ENOMEM, ENFILE, EMFILE, ENOSPC, EMLINK, ENODATA, ENOSR, EUSERS, ENOBUFS, EDQUOT},
      {EBADF, ECHILD, ENOTBLK, EBUSY, ENOTDIR, EISDIR, ETXTBSY, EPIPE, ENOTEMPTY, EADDRINUSE,
       EISCONN, ENOTCONN, ESHUTDOWN},
      {EDEADLK, ESTALE},
      {EFBIG, ERANGE, EOVERFLOW},
      {EXDEV, ENOSYS, EPROTONOSUPPORT, ESOCKTNOSUPPORT, EOPNOTSUPP, EPFNOSUPPORT, EAFNOSUPPORT},
      {},
      {EINTR, EAGAIN, ENOLCK, ENONET, ENOLINK, ENETDOWN, ENETUNREACH, ENETRESET, ECONNABORTED,
       ECONNRESET, ECONNREFUSED, EHOSTDOWN, EHOSTUNREACH}};
  for (int code = 0; code < 15; code++) {
    for (int n : groups[code])
      CODE("errno " + show(n), TF_SetStatusFromIOError(status, n, "f"), code);
  }
  ROW("errno text", TF_Message(status), std::string("f; ") + std::strerror(EHOSTUNREACH));
}

static void handles() {
  Handle handle = floats({2, 3}, Floats(6));
  ROW("dtype", TFE_TensorHandleDataType(handle), TF_FLOAT);
  ROW("rank", TFE_TensorHandleNumDims(handle, status), 2);
  ROW("dim", TFE_TensorHandleDim(handle, 1, status), 3);
  ROW("count", TFE_TensorHandleNumElements(handle, status), 6);
  ROW("device", TFE_TensorHandleDeviceName(handle, status), kHost);
  ROW("backing device", TFE_TensorHandleBackingDeviceName(handle, status), kHost);
  ROW("device type", TFE_TensorHandleDeviceType(handle, status), "CPU");
  ROW("device id", TFE_TensorHandleDeviceID(handle, status), 0);
  ROW("copy sharing", keep(TFE_TensorHandleCopySharingTensor(handle, status)) == handle, true);

#define REFUSED(call, result) \
  ROW(#call, (status_ok(), call == result && TF_GetCode(status) == 3), true)
  auto status_ok = [] { TF_SetStatus(status, TF_OK, ""); };
  REFUSED(TFE_TensorHandleNumDims(nullptr, status), -1);
  REFUSED(TFE_TensorHandleDim(nullptr, 0, status), -1);
  REFUSED(TFE_TensorHandleNumElements(nullptr, status), -1);
  REFUSED(TFE_TensorHandleResolve(nullptr, status), nullptr);
  REFUSED(TFE_TensorHandleDeviceName(nullptr, status), nullptr);

#define AFTER_ERROR(call, code) CODE(#call, (TF_SetStatus(status, TF_ABORTED, ""), call), code)
  TF_Tensor* tensor;
  void* exported;
  AFTER_ERROR(TFE_TensorHandleNumDims(handle, status), TF_OK);
  AFTER_ERROR(TFE_TensorHandleDim(handle, 0, status), TF_OK);
  AFTER_ERROR(tensor = TFE_TensorHandleResolve(handle, status), TF_OK);
  AFTER_ERROR(keep(TFE_NewTensorHandle(tensor, status)), TF_OK);
  AFTER_ERROR(TFE_TensorHandleDeviceName(handle, status), TF_ABORTED);
  AFTER_ERROR(keep(TFE_TensorHandleCopySharingTensor(handle, status)), TF_ABORTED);
  TF_SetStatus(status, TF_OK, "");
  exported = TFE_HandleToDLPack(handle, status);
  AFTER_ERROR(keep(TFE_HandleFromDLPack(exported, status, context)), TF_OK);
  TF_DeleteTensor(tensor);
}

static void exporting() {
  int types[][3] = {{1, 2, 32},  {2, 2, 64},   {3, 0, 32},  {4, 1, 8},   {5, 0, 16},
                    {6, 0, 8},   {8, 5, 64},   {9, 0, 64},  {10, 6, 8},  {14, 4, 16},
                    {17, 1, 16}, {18, 5, 128}, {19, 2, 16}, {22, 1, 32}, {23, 1, 64}};
  for (auto [dtype, code, bits] : types) {
    Handle handle = owned(TF_DataType(dtype), {2, 3}, std::vector<char>(6 * bits / 8));
    auto* out = static_cast<Managed*>(TFE_HandleToDLPack(handle, status));
    ROW("shares", out->data == data_of(handle), true);
    TFE_DeleteTensorHandle(handle);
    ROW("type " + show(dtype), (Dims{out->code, out->bits, out->lanes}), Dims{code, bits, 1});
    ROW("layout", (Dims{out->strides[0], out->strides[1], int(out->byte_offset)}), Dims{3, 1, 0});
    ROW("device", (Dims{out->device_type, out->device_id}), Dims{1, 0});
    ROW("back", TFE_TensorHandleDataType(keep(TFE_HandleFromDLPack(out, status, context))), dtype);
  }
  for (int dtype : {11, 12, 13, 15, 16, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33}) {
    Handle handle = keep(owned(TF_DataType(dtype), {1}, std::vector<int>(1)));
    CODE("no export of " + show(dtype), TFE_HandleToDLPack(handle, status), 3);
  }
  auto* out = static_cast<Managed*>(TFE_HandleToDLPack(floats({}, {1}), status));
  ROW("scalar", !out->shape && !out->strides, true);
  TFE_CallDLManagedTensorDeleter(out);
  out = static_cast<Managed*>(TFE_HandleToDLPack(floats({2, 0, 3}, {}), status));
  ROW("empty", Dims(out->strides, out->strides + 3), Dims{0, 3, 1});
  ROW("empty has data", out->data != nullptr, true);
  TFE_CallDLManagedTensorDeleter(out);
}

static void import(
    const char* name, Dims shape, Dims strides, int code,
    void (*change)(Managed&) = [](Managed&) {}) {
  Managed given = managed(shape, strides);
  change(given);
  Handle handle = TFE_HandleFromDLPack(&given, status, context);
  ROW(name, TF_GetCode(status), code);
  ROW("deleter waits", freed.calls, 0);
  if (handle && !values_of(handle).empty()) ROW("shares", data_of(handle) == given.data, true);
  TFE_DeleteTensorHandle(handle);
  ROW("deleter", freed.calls, code == 0 && given.deleter);
}

static void importing() {
  import("NULL strides", {2, 3}, {}, 0);
  import("row-major", {2, 3}, {3, 1}, 0);
  import("scalar", {}, {}, 0);
  import("size 1", {2, 1}, {1, 99}, 0);
  import("empty", {2, 0}, {7, -5}, 0);
  import("empty and NULL", {0}, {}, 0, [](Managed& m) { m.data = nullptr; });
  import("transposed", {2, 3}, {1, 2}, 3);
  for (int stride : {2, 0, -1}) import("strided", {3}, {stride}, 3);
  import("byte offset", {3}, {}, 3, [](Managed& m) { m.byte_offset = 4; });
  import("dtype", {3}, {}, 3, [](Managed& m) { m.bits = 24; });
  import("device 3", {3}, {}, 3, [](Managed& m) { m.device_type = 3; });
  import("device 4", {3}, {}, 3, [](Managed& m) { m.device_type = 4; });
  import("device 13", {3}, {}, 3, [](Managed& m) { m.device_type = 13; });
  import("unaligned", {3}, {}, 0, [](Managed& m) { m.data = memory + 4; });
  import("device id", {3}, {}, 0, [](Managed& m) { m.device_id = 5; });
  import("NULL deleter", {3}, {}, 0, [](Managed& m) { m.deleter = nullptr; });
}

int main() {
  TF_DeleteStatus(nullptr);
  TF_DeleteBuffer(nullptr);
  TF_DeleteTensor(nullptr);
  TFE_DeleteTensorHandle(nullptr);
  open_context();
  for (auto table : {data_types, new_tensor, shapes, reinterpreting, strings, buffers, statuses,
                     handles, exporting, importing}) {
    table();
  }
  return finish();
}
