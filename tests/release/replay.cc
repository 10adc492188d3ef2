// Runs the op calls on standard input, so that another processor's results can be compared with
// this one's. Each line is a command, and tensors are TensorProtos in hexadecimal.
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "tfbuf/c_api.h"

static TF_Status* status = TF_NewStatus();

static void expect_ok(const std::string& line) {
  if (TF_GetCode(status) == TF_OK) return;
  std::cerr << line << ": " << TF_Message(status) << "\n";
  std::exit(1);
}

static TFE_TensorHandle* decode(const std::string& hex) {
  std::string bytes;
  for (size_t at = 0; at < hex.size(); at += 2) bytes += char(std::stoi(hex.substr(at, 2), 0, 16));
  TF_Buffer proto = {bytes.data(), bytes.size(), nullptr};
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, nullptr, 0, sizeof(float));
  TF_TensorFromProto(&proto, tensor, status);
  expect_ok(hex);
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

static std::string encode(TFE_TensorHandle* handle) {
  TF_Tensor* tensor = TFE_TensorHandleResolve(handle, status);
  TF_Buffer* proto = TF_NewBuffer();
  TFBUF_TensorToProto(tensor, proto, status);
  expect_ok("an output");
  std::string hex;
  for (unsigned char byte : std::string_view((const char*)proto->data, proto->length)) {
    hex += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  }
  TF_DeleteBuffer(proto);
  TF_DeleteTensor(tensor);
  return hex;
}

static void add_inputs(TFE_Op* op, bool is_list, std::istream& words) {
  std::vector<TFE_TensorHandle*> inputs;
  for (std::string hex; words >> hex;) inputs.push_back(decode(hex));
  if (is_list) {
    TFE_OpAddInputList(op, inputs.data(), inputs.size(), status);
  } else {
    TFE_OpAddInput(op, inputs[0], status);
  }
  for (TFE_TensorHandle* input : inputs) TFE_DeleteTensorHandle(input);
}

static void set_attr(TFE_Op* op, const std::string& kind, std::istream& words) {
  std::string name, text;
  words >> name;
  if (kind == "str") {
    words >> text;
    return TFE_OpSetAttrString(op, name.c_str(), text.data(), text.size());
  }
  std::vector<int64_t> values;
  for (int64_t value; words >> value;) values.push_back(value);
  if (kind == "list") return TFE_OpSetAttrIntList(op, name.c_str(), values.data(), values.size());
  if (kind == "bool") return TFE_OpSetAttrBool(op, name.c_str(), values[0]);
  if (kind == "type") return TFE_OpSetAttrType(op, name.c_str(), TF_DataType(values[0]));
  TFE_OpSetAttrInt(op, name.c_str(), values[0]);
}

// Prints the status code, and then the outputs.
static void execute(TFE_Op* op) {
  TFE_TensorHandle* outputs[256];
  int count = 256;
  if (TF_GetCode(status) == TF_OK) TFE_Execute(op, outputs, &count, status);
  if (TF_GetCode(status) != TF_OK) count = 0;
  std::cout << TF_GetCode(status);
  for (int index = 0; index < count; index++) {
    std::cout << " " << encode(outputs[index]);
    TFE_DeleteTensorHandle(outputs[index]);
  }
  std::cout << "\n";
  TFE_DeleteOp(op);
}

int main() {
  TFE_Context* context = TFE_NewContext(TFE_NewContextOptions(), status);
  TFE_Op* op = nullptr;
  for (std::string line, command; std::getline(std::cin, line);) {
    std::istringstream words(line);
    words >> command;
    if (command == "op") {
      op = TFE_NewOp(context, line.substr(3).c_str(), status);
      expect_ok(line);
    } else if (command == "execute") {
      execute(op);
    } else if (TF_GetCode(status) != TF_OK) {
      continue;  // the first failure is the call's result
    } else if (command == "input" || command == "inputs") {
      add_inputs(op, command == "inputs", words);
    } else {
      set_attr(op, command, words);
    }
  }
}
