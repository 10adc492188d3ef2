/* A program whose own fork handlers use tfbuf, and wait for a thread that does.
 *
 * It opens the library itself, so that its handlers can be older or newer than the library's:
 * `fork_handlers LIBRARY before|after`.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tfbuf/c_api.h"

enum { FORKS = 6, LARGE = 1 << 18 }; /* enough for the pool, and for the cache of blocks */

static void* library;
#define CALL(name) ((__typeof__(&name))dlsym(library, #name))

static TFE_Context* context;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int is_wanted;

/* Takes the context's lock and the cache's, and shares a loop with the pool. */
static void use_tfbuf(void) {
  TF_Status* status = CALL(TF_NewStatus)();
  int64_t size = LARGE;
  TF_Tensor* tensor = CALL(TF_AllocateTensor)(TF_INT32, &size, 1, 4 * LARGE);
  memset(CALL(TF_TensorData)(tensor), 0, 4 * LARGE);
  TFE_TensorHandle *input = CALL(TFE_NewTensorHandle)(tensor, status), *output;
  TFE_Op* op = CALL(TFE_NewOp)(context, "Invert", status);
  int count = 1;
  CALL(TFE_OpAddInput)(op, input, status);
  CALL(TFE_Execute)(op, &output, &count, status);
  if (CALL(TF_GetCode)(status) != TF_OK) _exit(2);
  if (((int*)CALL(TFBUF_HandleData)(output))[LARGE - 1] != -1) _exit(3);
  CALL(TFE_ContextSetThreadLocalDevicePlacementPolicy)(context, TFE_DEVICE_PLACEMENT_WARN);
  CALL(TFE_DeleteOp)(op);
  CALL(TFE_DeleteTensorHandle)(input);
  CALL(TFE_DeleteTensorHandle)(output);
  CALL(TF_DeleteTensor)(tensor);
  CALL(TF_DeleteStatus)(status);
}

static void* use_once(void* unused) {
  use_tfbuf();
  return NULL;
}

static void* keep_busy(void* unused) {
  while (1) use_tfbuf();
}

/* Lets the forking thread have its turn only after one more use. */
static void* hold_up_forks(void* unused) {
  while (1) {
    pthread_mutex_lock(&turn);
    while (!__atomic_load_n(&is_wanted, __ATOMIC_SEQ_CST)) usleep(100);
    use_tfbuf();
    pthread_mutex_unlock(&turn);
    while (__atomic_load_n(&is_wanted, __ATOMIC_SEQ_CST)) usleep(100);
  }
}

static void prepare(void) {
  use_tfbuf();
  __atomic_store_n(&is_wanted, 1, __ATOMIC_SEQ_CST);
  pthread_mutex_lock(&turn);
  __atomic_store_n(&is_wanted, 0, __ATOMIC_SEQ_CST);
}

static void in_parent(void) {
  use_tfbuf();
  pthread_mutex_unlock(&turn);
}

static void in_child(void) {
  pthread_t thread;
  alarm(60);
  pthread_create(&thread, NULL, use_once, NULL);
  use_tfbuf();
  pthread_join(thread, NULL);
}

int main(int count, char** arguments) {
  int are_older = strcmp(arguments[2], "before") == 0, outcome;
  pthread_t thread;
  alarm(60);
  if (are_older) pthread_atfork(prepare, in_parent, in_child);
  library = dlopen(arguments[1], RTLD_NOW);
  context = CALL(TFE_NewContext)(CALL(TFE_NewContextOptions)(), CALL(TF_NewStatus)());
  use_tfbuf();
  if (!are_older) pthread_atfork(prepare, in_parent, in_child);
  pthread_create(&thread, NULL, keep_busy, NULL);
  pthread_create(&thread, NULL, hold_up_forks, NULL);
  for (int round = 0; round < FORKS; ++round) {
    usleep(2000);
    if (fork() == 0) {
      use_tfbuf();
      _exit(0);
    }
    if (wait(&outcome) < 0 || outcome != 0) _exit(1);
  }
  _exit(0);
}
