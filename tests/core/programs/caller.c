/* Runs an op that has no inputs, on threads that Python has never seen. */
#include <pthread.h>
#include <stdio.h>

#include "tfbuf/c_api.h"

static void* execute(void* name) {
  TF_Status* status = TF_NewStatus();
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TFE_Context* context = TFE_NewContext(options, status);
  TFE_Op* op = TFE_NewOp(context, name, status);
  TFE_TensorHandle* output = NULL;
  int count = 1;
  TFE_Execute(op, &output, &count, status);
  intptr_t result = -(intptr_t)TF_GetCode(status);
  if (result == 0) result = *(int64_t*)TFBUF_HandleData(output);
  TFE_DeleteTensorHandle(output);
  TFE_DeleteOp(op);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return (void*)result;
}

/* The op's int64 result, or its status code negated. */
int execute_on_a_thread(char* name) {
  pthread_t thread;
  void* result;
  pthread_create(&thread, NULL, execute, name);
  pthread_join(thread, &result);
  return (int)(intptr_t)result;
}

static void* repeat(void* name) {
  while ((intptr_t)execute(name) >= 0) continue;
  return NULL;
}

static void report(void) { printf("%d\n", execute_on_a_thread("Answer")); }

void execute_during_and_after_exit(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, repeat, "Answer");
  atexit(report);
}
