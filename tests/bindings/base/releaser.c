/* Deletes tensors from threads that Python has never seen, and after Python has gone. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tfbuf/c_api.h"

static void* delete_one(void* tensor) {
  TF_DeleteTensor(tensor);
  return NULL;
}

void delete_on_a_thread(TF_Tensor* tensor) {
  pthread_t thread;
  pthread_create(&thread, NULL, delete_one, tensor);
  pthread_join(thread, NULL);
}

static pthread_t slow_thread;
static TF_Tensor** slow_tensors;
static int slow_count;
static TF_Tensor* last_tensor;

static void* delete_slowly(void* unused) {
  for (int index = 0; index < slow_count; index++) {
    TF_DeleteTensor(slow_tensors[index]);
    usleep(20);
  }
  return slow_tensors;
}

static void finish(void) {
  void* result = NULL;
  pthread_join(slow_thread, &result);
  TF_DeleteTensor(last_tensor);
  /* A thread that Python kills while it waits for the GIL returns nothing. */
  printf("finished=%d live=%d\n", result != NULL, (int)TFBUF_ReadCounter(TFBUF_LIVE_STORAGES));
}

/* Spreads the deletions over the interpreter's exit, and keeps the last for after it. */
void delete_across_exit(TF_Tensor** tensors, int count) {
  slow_count = count - 1;
  slow_tensors = malloc(count * sizeof *tensors);
  for (int index = 0; index < count; index++) slow_tensors[index] = tensors[index];
  last_tensor = tensors[count - 1];
  pthread_create(&slow_thread, NULL, delete_slowly, NULL);
  atexit(finish);
}

static void* delete_in_real_time(void* tensor) {
  TFBUF_SetRealTimeThread(true);
  TF_DeleteTensor(tensor);
  TFBUF_SetRealTimeThread(false);
  return NULL;
}

void delete_on_this_thread_in_real_time(TF_Tensor* tensor) { delete_in_real_time(tensor); }

void delete_on_a_real_time_thread(TF_Tensor* tensor) {
  pthread_t thread;
  pthread_create(&thread, NULL, delete_in_real_time, tensor);
  pthread_join(thread, NULL);
}
