// The core's parsers, as targets for the fuzzer. __main__.py builds and starts this, in a folder
// that holds `sample.index` and its data file.
//
//   fuzzer TARGET SEED RUNS INPUT...
#include <map>

#include "engine.h"
#include "tfbuf/c_api.h"

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (std::fprintf(stderr, "failed: %s\n", #condition), std::abort()))

// Anyone who forges a file can forge its checksums, so here they are all right.
extern "C" int __wrap_tfbuf_check_crc(uint32_t, uint32_t, const char*, TF_Status*) { return 0; }

static TF_Status* status;
static TFE_Context* context;

static bool succeeded() {
  REQUIRE(TF_GetCode(status) == TF_OK || *TF_Message(status) != 0);
  return TF_GetCode(status) == TF_OK;
}

// With no NUL or spare room after it, which would hide a read past the end.
static std::vector<char> exact_copy(const Bytes& input) { return {input.begin(), input.end()}; }

// Reads every element.
static Bytes serialised(TF_Tensor* tensor) {
  TF_Buffer* buffer = TF_NewBuffer();
  TFBUF_TensorToProto(tensor, buffer, status);
  Bytes bytes = succeeded() ? Bytes(static_cast<const char*>(buffer->data), buffer->length) : "";
  TF_DeleteBuffer(buffer);
  return bytes;
}

// Empty if it is refused.
static Bytes rewritten_proto(const Bytes& input) {
  std::vector<char> copy = exact_copy(input);
  TF_Buffer buffer = {copy.data(), copy.size(), nullptr};
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, nullptr, 0, 4);
  TFBUF_TensorFromProto(&buffer, tensor, 1 << 14, status);
  Bytes bytes = succeeded() ? serialised(tensor) : "";
  TF_DeleteTensor(tensor);
  return bytes;
}

static bool tensor_proto(const Bytes& input) {
  Bytes rewritten = rewritten_proto(input);
  REQUIRE(rewritten_proto(rewritten) == rewritten);
  return !rewritten.empty();
}

static bool read_tensor(TF_CheckpointReader* reader, const char* name) {
  int rank = TF_CheckpointReaderGetVariableNumDims(reader, name);
  if (rank < 0) return false;  // The name has a NUL in it.
  std::vector<int64_t> dims(rank);
  TF_CheckpointReaderGetVariableShape(reader, name, dims.data(), rank, status);
  REQUIRE(succeeded());
  TF_Tensor* tensor = TF_CheckpointReaderGetTensor(reader, name, status);
  REQUIRE(succeeded() == (tensor != nullptr));
  // The files are small, so a claim of much memory must have been refused before it was tried.
  REQUIRE(TF_GetCode(status) != TF_RESOURCE_EXHAUSTED);
  if (tensor == nullptr) return false;
  REQUIRE(TF_TensorType(tensor) == TF_CheckpointReaderGetVariableDataType(reader, name));
  for (int axis = 0; axis < rank; ++axis) REQUIRE(TF_Dim(tensor, axis) == dims[axis]);
  REQUIRE(!serialised(tensor).empty());
  TF_DeleteTensor(tensor);
  return true;
}

static bool read_checkpoint() {
  TF_CheckpointReader* reader = TF_NewCheckpointReader("sample", status);
  bool whole = succeeded();
  REQUIRE(whole == (reader != nullptr) && TF_GetCode(status) != TF_RESOURCE_EXHAUSTED);
  for (int index = 0; reader != nullptr && index < TF_CheckpointReaderSize(reader); ++index) {
    whole &= read_tensor(reader, TF_CheckpointReaderGetVariable(reader, index));
  }
  TF_DeleteCheckpointReader(reader);
  return whole;
}

static bool checkpoint_index(const Bytes& input) {
  write_file("sample.index", input);
  return read_checkpoint();
}

static bool checkpoint_data(const Bytes& input) {
  write_file("sample.data-00000-of-00001", input);
  return read_checkpoint();
}

// The input is a protobuf with keys and values by turns, so that the mutator can see into the
// entries. They are put in a sound table.
static bool checkpoint_entries(const Bytes& input) {
  std::vector<Bytes> parts;
  for (const Field& field : fields_of(input)) {
    parts.push_back(input.substr(field.content, field.end - field.content));
  }
  std::map<Bytes, Bytes> rows;
  for (size_t at = 1; at < parts.size(); at += 2) rows[parts[at - 1]] = parts[at];
  Bytes file;
  auto add_block = [&file](const std::map<Bytes, Bytes>& content) {
    size_t start = file.size();
    for (const auto& [key, value] : content) {
      file += varint(0) + varint(key.size()) + varint(value.size()) + key + value;
    }
    file += Bytes(4 + 5, 0);  // No restarts, no compression and any checksum.
    return varint(start) + varint(file.size() - 5 - start);
  };
  Bytes place = add_block(rows);
  Bytes footer = Bytes(2, 0) + add_block({{"\xff", place}});
  footer.resize(40);
  return checkpoint_index(file + footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb");
}

// Ops and attrs are checked only when a function first runs.
static void call(const char* name, int input_count) {
  float matrix[] = {1, -2, 3, 4, 5, -6};
  int64_t dims[] = {2, 3};
  TFE_Op* op = TFE_NewOp(context, name, status);
  for (int index = 0; op != nullptr && index < input_count; ++index) {
    TF_Tensor* tensor = index == 0 ? TF_AllocateTensor(TF_FLOAT, dims, 2, sizeof(matrix))
                                   : TF_AllocateTensor(TF_BOOL, nullptr, 0, 1);
    std::memcpy(TF_TensorData(tensor), matrix, TF_TensorByteSize(tensor));
    TFE_TensorHandle* input = TFE_NewTensorHandle(tensor, status);
    TFE_OpAddInput(op, input, status);
    TFE_DeleteTensorHandle(input);
    TF_DeleteTensor(tensor);
  }
  TFE_TensorHandle* outputs[16];
  int count = 16;
  if (succeeded()) TFE_Execute(op, outputs, &count, status);
  for (int index = succeeded() ? count : 0; index-- > 0;) TFE_DeleteTensorHandle(outputs[index]);
  TFE_DeleteOp(op);
}

static bool function_def(const Bytes& input) {
  std::vector<char> copy = exact_copy(input);
  TF_Function* function = TF_FunctionImportFunctionDef(copy.data(), copy.size(), status);
  REQUIRE(succeeded() == (function != nullptr));
  if (function == nullptr) return false;
  TFE_ContextOptions* options = TFE_NewContextOptions();
  context = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
  static const Bytes callees[] = {read_file("callee-0"), read_file("callee-1")};
  for (const Bytes& callee : callees) {
    TFE_ContextAddFunctionDef(context, callee.data(), callee.size(), status);
  }
  TFE_ContextAddFunction(context, function, status);
  if (succeeded()) {
    for (int input_count : {1, 2}) call(TF_FunctionName(function), input_count);
  }
  TFE_DeleteContext(context);
  TF_DeleteFunction(function);
  return true;
}

static Target chosen;

static int lowest_free_descriptor() {
  int descriptor = dup(STDERR_FILENO);
  close(descriptor);
  return descriptor;
}

static bool leaking_nothing(const Bytes& input) {
  int descriptor = lowest_free_descriptor();
  bool accepted = chosen(input);
  REQUIRE(TFBUF_ReadCounter(TFBUF_LIVE_STORAGES) == 0);
  REQUIRE(lowest_free_descriptor() == descriptor);
  return accepted;
}

int main(int count, char** arguments) {
  const std::map<std::string, Target> targets = {
      {"tensor_proto", tensor_proto},       {"checkpoint_index", checkpoint_index},
      {"checkpoint_data", checkpoint_data}, {"checkpoint_entries", checkpoint_entries},
      {"function_def", function_def},
  };
  REQUIRE(count > 4);
  chosen = targets.at(arguments[1]);
  std::vector<Bytes> corpus;
  for (int index = 4; index < count; ++index) corpus.push_back(read_file(arguments[index]));
  status = TF_NewStatus();
  fuzz(leaking_nothing, corpus, std::atoll(arguments[2]), std::atol(arguments[3]));
  TF_DeleteStatus(status);
}
