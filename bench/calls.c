/* Prints the seconds that one "add" or "allocate" takes, or for "start" the KiB resident at the
 * first result. The library path decides which runtime it runs on. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

static const int64_t dims[] = {4};
static TF_Status* status;
static TFE_Context* context;
static TFE_TensorHandle* x;

static void add(void) {
  TFE_Op* op = TFE_NewOp(context, "AddV2", status);
  TFE_TensorHandle* sum = NULL;
  int count = 1;
  TFE_OpAddInput(op, x, status);
  TFE_OpAddInput(op, x, status);
  TFE_Execute(op, &sum, &count, status);
  TFE_DeleteTensorHandle(sum);
  TFE_DeleteOp(op);
}

static void allocate(void) { TF_DeleteTensor(TF_AllocateTensor(TF_FLOAT, dims, 1, 16)); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double seconds_per_call(void (*call)(void)) {
  const double start = now();
  long calls = 0;
  for (; now() - start < 0.05; calls += 1000) {
    for (int index = 0; index < 1000; index++) call();
  }
  return (now() - start) / calls;
}

static double resident_kib(void) {
  char line[256];
  double kib = 0;
  FILE* file = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, file) != NULL) sscanf(line, "VmHWM: %lf", &kib);
  fclose(file);
  return kib;
}

int main(int argc, char** argv) {
  status = TF_NewStatus();
  context = TFE_NewContext(TFE_NewContextOptions(), status);
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, dims, 1, 16);
  memset(TF_TensorData(tensor), 0, 16);
  x = TFE_NewTensorHandle(tensor, status);
  add();
  if (argc != 2 || TF_GetCode(status) != TF_OK) return 1;
  if (strcmp(argv[1], "start") == 0) {
    printf("%g\n", resident_kib());
  } else {
    printf("%g\n", seconds_per_call(strcmp(argv[1], "add") == 0 ? add : allocate));
  }
  return 0;
}
