/* growth CASE COUNT prints the processor seconds for each of COUNT items. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tfbuf/c_api.h"

static TF_Status* status;
static TFE_Context* context;

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

static const char* numbered(const char* format, int number) {
  static char text[64];
  snprintf(text, sizeof text, format, number);
  return text;
}

/* Gives its inputs back in reverse order. */
static void reverse(void* kernel, TF_OpKernelContext* call) {
  for (int index = 0; index < TF_NumInputs(call); index++) {
    TF_Tensor* input;
    TF_GetInput(call, index, &input, status);
    TF_SetOutput(call, TF_NumInputs(call) - 1 - index, input, status);
    TF_DeleteTensor(input);
  }
}

static void define(const char* name, TF_OpDefinitionBuilder* op) {
  TF_OpDefinitionBuilderAddAttr(op, "id: int = 0");
  TF_OpDefinitionBuilderSetIsStateful(op, true);
  TF_RegisterOpDefinition(op, status);
  check();
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", NULL, reverse, NULL), status);
}

static void execute(const char* name, int id, int count, bool as_list) {
  TFE_TensorHandle** handles = malloc((count + 1) * sizeof *handles);
  TFE_Op* op = TFE_NewOp(context, name, status);
  TFE_OpSetAttrInt(op, "id", id);
  for (int index = 0; index < count; index++) {
    TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, NULL, 0, 4);
    handles[index] = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
    if (!as_list) TFE_OpAddInput(op, handles[index], status);
  }
  if (as_list) TFE_OpAddInputList(op, handles, count, status);
  for (int index = 0; index < count; index++) TFE_DeleteTensorHandle(handles[index]);
  TFE_Execute(op, handles, &count, status);
  check();
  for (int index = 0; index < count; index++) TFE_DeleteTensorHandle(handles[index]);
  TFE_DeleteOp(op);
  free(handles);
}

static void ops(int count) {
  for (int index = 0; index < count; index++) {
    const char* name = numbered("Op%d", index);
    define(name, TF_NewOpDefinitionBuilder(name));
  }
  for (int index = 0; index < count; index++) execute(numbered("Op%d", index), 0, 0, false);
}

static void kernels(int count) {
  define("Op", TF_NewOpDefinitionBuilder("Op"));
  for (int index = 0; index < count; index++) execute("Op", index, 0, false);
}

static void arguments(int count) {
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Op");
  for (int index = 0; index < count; index++) {
    TF_OpDefinitionBuilderAddInput(op, numbered("x%d: float", index));
    TF_OpDefinitionBuilderAddOutput(op, numbered("y%d: float", index));
  }
  define("Op", op);
  execute("Op", 0, count, false);
}

static void lists(int count) {
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Op");
  TF_OpDefinitionBuilderAddAttr(op, "N: int");
  TF_OpDefinitionBuilderAddInput(op, "x: N * float");
  TF_OpDefinitionBuilderAddOutput(op, "y: N * float");
  define("Op", op);
  execute("Op", 0, count, true);
}

static void functions(int count) {
  for (int index = 0; index < count; index++) {
    /* A signature that has only a name, of seven bytes. */
    TFE_ContextAddFunctionDef(context, numbered("\x0a\x09\x0a\x07g%06d", index), 11, status);
    check();
    TFE_Op* op = TFE_NewOp(context, numbered("g%06d", index), status);
    TFE_Execute(op, NULL, &(int){0}, status);
    TFE_DeleteOp(op);
  }
  for (int index = 0; index < count; index++) {
    TFE_ContextRemoveFunction(context, numbered("g%06d", index), status);
    check();
  }
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(int count);
  } cases[] = {{"ops", ops},
               {"kernels", kernels},
               {"arguments", arguments},
               {"lists", lists},
               {"functions", functions}};
  status = TF_NewStatus();
  context = TFE_NewContext(TFE_NewContextOptions(), status);
  TFE_DeleteOp(TFE_NewOp(context, "Neg", status)); /* fills the registry */
  for (size_t index = 0; argc == 3 && index < sizeof cases / sizeof *cases; index++) {
    if (strcmp(argv[1], cases[index].name) != 0) continue;
    const clock_t start = clock();
    cases[index].run(atoi(argv[2]));
    printf("%g\n", (double)(clock() - start) / CLOCKS_PER_SEC / atoi(argv[2]));
    return 0;
  }
  return 1;
}
