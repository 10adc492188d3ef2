// The checkpoint reader, on the sample at $CHECKPOINT, and TensorProto. With TFBUF_ONLY defined,
// also what TensorFlow does otherwise.
#include "rows.h"
#include "tensorflow/c/c_api_experimental.h"

using std::string;

static Floats floats_in(TF_Tensor* tensor) {
  float* data = static_cast<float*>(TF_TensorData(tensor));
  return Floats(data, data + TF_TensorElementCount(tensor));
}

static void listing(TF_CheckpointReader* reader) {
  string names;
  for (int index = 0; index < TF_CheckpointReaderSize(reader); ++index) {
    names += TF_CheckpointReaderGetVariable(reader, index) + string(",");
  }
  ROW("names", names, "complex,empty,flag,grid,sliced texts,texts,weights,");
  ROW("has", TF_CheckpointReaderHasTensor(reader, "grid"), 1);
  ROW("has not", TF_CheckpointReaderHasTensor(reader, "gri"), 0);
  ROW("dtype", TF_CheckpointReaderGetVariableDataType(reader, "grid"), TF_INT16);
  ROW("rank", TF_CheckpointReaderGetVariableNumDims(reader, "grid"), 2);
  ROW("a scalar's", TF_CheckpointReaderGetVariableNumDims(reader, "flag"), 0);
  Dims dims(2);
  CODE("shape", TF_CheckpointReaderGetVariableShape(reader, "grid", dims.data(), 2, status), 0);
  ROW("of all the slices", dims, Dims{140, 3});
  CODE("other rank", TF_CheckpointReaderGetVariableShape(reader, "grid", dims.data(), 1, status),
       3);
}

static void reading(TF_CheckpointReader* reader) {
  CODE("unknown name", TF_CheckpointReaderGetTensor(reader, "absent", status), 5);
  TF_SetStatus(status, TF_OK, "");
  TF_Tensor* grid = TF_CheckpointReaderGetTensor(reader, "grid", status);
  TF_Tensor* texts = TF_CheckpointReaderGetTensor(reader, "texts", status);
  TF_Tensor* weights = TF_CheckpointReaderGetTensor(reader, "weights", status);
  TF_DeleteCheckpointReader(reader);
  ROW("sliced", static_cast<int16_t*>(TF_TensorData(grid))[418], 418);
  ROW("strings", TF_StringGetSize(static_cast<TF_TString*>(TF_TensorData(texts)) + 2), 130);
  ROW("numbers", floats_in(weights), Floats{1.5, -2, 3, 4, 5, 6});
  ROW("aligned", TF_TensorIsAligned(weights), true);
  for (TF_Tensor* tensor : {grid, texts, weights}) TF_DeleteTensor(tensor);
}

static void protos() {
  const char three_halves[] = "\x08\x01\x12\x04\x12\x02\x08\x03\x2d\x00\x00\x00\x3f";
  TF_Buffer proto = {three_halves, sizeof(three_halves) - 1, nullptr};
  TF_Tensor* tensor = allocate({}, 4);
  CODE("from a proto", TF_TensorFromProto(&proto, tensor, status), 0);
  ROW("its values", floats_in(tensor), Floats{0.5, 0.5, 0.5});
#ifdef TFBUF_ONLY
  CODE("past the limit", TFBUF_TensorFromProto(&proto, tensor, 11, status), 3);
  TF_Buffer* written = TF_NewBuffer();
  for (int twice = 0; twice < 2; ++twice) TFBUF_TensorToProto(tensor, written, status);
  CODE("and back", TFBUF_TensorFromProto(written, tensor, 12, status), 0);
  ROW("the same", floats_in(tensor), Floats{0.5, 0.5, 0.5});
  CODE("no buffer", TFBUF_TensorToProto(tensor, nullptr, status), 3);
  CODE("no tensor", TF_TensorFromProto(written, nullptr, status), 3);
  TF_DeleteBuffer(written);
#endif
  proto.length -= 1;
  CODE("truncated", TF_TensorFromProto(&proto, tensor, status), 3);
  TF_DeleteTensor(tensor);
}

#ifdef TFBUF_ONLY
#define FAILS(call, result, why) \
  ROW(#call, (call) == (result) && std::strstr(TFBUF_LastError(), why), true)

static void departures(TF_CheckpointReader* reader) {
  FAILS(TF_NewCheckpointReader(nullptr, nullptr), nullptr, "NULL");
  FAILS(TF_NewCheckpointReader("absent", nullptr), nullptr, "absent.index");
  FAILS(TF_CheckpointReaderSize(nullptr), -1, "reader is NULL");
  FAILS(TF_CheckpointReaderHasTensor(reader, nullptr), 0, "name is NULL");
  FAILS(TF_CheckpointReaderGetVariable(reader, 7), nullptr, "index 7");
  FAILS(TF_CheckpointReaderGetVariable(reader, -1), nullptr, "index -1");
  FAILS(TF_CheckpointReaderGetVariableDataType(reader, "a"), 0, "no tensor 'a'");
  FAILS(TF_CheckpointReaderGetVariableNumDims(reader, "b"), -1, "no tensor 'b'");
  FAILS(TF_CheckpointReaderGetTensor(reader, "", nullptr), nullptr, "no tensor ''");
  ROW("the header is no tensor", TF_CheckpointReaderHasTensor(reader, ""), 0);
  CODE("no dims", TF_CheckpointReaderGetVariableShape(reader, "grid", nullptr, 2, status), 3);
  CODE("no name", TF_CheckpointReaderGetVariableShape(reader, "c", nullptr, 0, status), 5);
  CODE("no reader", TF_CheckpointReaderGetTensor(nullptr, "grid", status), 3);
  TF_DeleteCheckpointReader(nullptr);
}
#endif

int main() {
  CODE("missing", TF_NewCheckpointReader("absent", status), 5);
  TF_SetStatus(status, TF_OK, "");
  TF_CheckpointReader* reader = TF_NewCheckpointReader(std::getenv("CHECKPOINT"), status);
#ifdef TFBUF_ONLY
  departures(reader);
#endif
  listing(reader);
  reading(reader);
  protos();
  TF_DeleteStatus(status);
}
