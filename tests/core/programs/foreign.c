/* The bridge, beside the headers of the library that it reaches. Prints each check that fails. */
#include <stdio.h>
#include <string.h>

#include "tfbuf/foreign.h"
/* After ours, since the example has the other order. */
#include "tensorflow/c/c_api.h"

#define CHECK(condition) ((condition) ? 0 : printf("line %d: %s\n", __LINE__, TFBUF_LastError()))
#define SAYS(text) (strstr(TFBUF_LastError(), text) != NULL)

typedef struct TFE_TensorHandle Handle;

static float values[32] __attribute__((aligned(64))) = {0, 1, 2, 3, 4, 5, 6, 7};
static int releases;

static void count_release(void* arg) { ++*(int*)arg; }
static void keep(void* data, size_t length, void* arg) {}

static Handle* wrap(int offset, int64_t stride, bool read_only) {
  int64_t length = stride == 1 ? 24 : 4;
  TFBUF_Layout layout = {values + offset, &length, &stride, 1, TF_FLOAT, read_only};
  return TFBUF_WrapLayout(&layout, count_release, &releases);
}

static TFBUF_Layout layout_of(Handle* handle) {
  TFBUF_Layout layout = {0};
  CHECK(TFBUF_GetLayout(handle, &layout));
  return layout;
}

static void copies_only_if_allowed(TFBUF_Foreign* other, Handle* handle, const char* why,
                                   float second) {
  CHECK(TFBUF_HandleToForeign(other, handle, TFBUF_FOREIGN_NO_COPY) == NULL && SAYS(why));
  TF_Tensor* tensor = TFBUF_HandleToForeign(other, handle, 0);
  CHECK(TF_TensorData(tensor) != layout_of(handle).data);
  TFBUF_DeleteHandle(handle);
  CHECK(((float*)TF_TensorData(tensor))[1] == second);
  TF_DeleteTensor(tensor);
}

static void read_only_memory_comes_back_read_only(TFBUF_Foreign* other) {
  Handle* handle = wrap(0, 1, true);
  int before = releases;
  TF_Tensor* tensor = TFBUF_HandleToForeign(other, handle, TFBUF_FOREIGN_READ_ONLY);
  TFBUF_DeleteHandle(handle);
  CHECK(TF_TensorData(tensor) == values && releases == before);

  int64_t length = 4;
  TF_Tensor* slice = TF_NewTensor(TF_FLOAT, &length, 1, values + 16, 16, keep, NULL);
  handle = TFBUF_HandleTakeForeign(other, slice, 0);
  TF_DeleteTensor(tensor);
  CHECK(layout_of(handle).read_only && layout_of(handle).data == values + 16);
  CHECK(releases == before);
  TFBUF_DeleteHandle(handle);
  CHECK(releases == before + 1);
}

static void count_free(void* data, size_t length, void* arg) { count_release(arg); }

static void a_lent_view_does_not_stand_for_the_owner(TFBUF_Foreign* other) {
  int64_t length = 4;
  int frees = 0;
  TF_Tensor* owner = TF_NewTensor(TF_FLOAT, &length, 1, values, 16, count_free, &frees);
  TFBUF_Layout layout = {values, &length, NULL, 1, TF_FLOAT, false};
  Handle* view = TFBUF_WrapLayout(&layout, NULL, NULL);
  TF_Tensor* lent = TFBUF_HandleToForeign(other, view, 0);
  Handle* taken = TFBUF_HandleTakeForeign(other, owner, 0);
  TF_DeleteTensor(lent);
  TFBUF_DeleteHandle(view);
  CHECK(taken != NULL && frees == 0);
  TFBUF_DeleteHandle(taken);
  CHECK(frees == 1);
}

static void a_borrowed_tensor_outlives_its_pointer(TFBUF_Foreign* other) {
  int64_t length = 4;
  TF_Tensor* tensor = TF_AllocateTensor(TF_FLOAT, &length, 1, 16);
  void* data = memcpy(TF_TensorData(tensor), values, 16);
  Handle* handle = TFBUF_HandleFromForeign(other, tensor, TFBUF_FOREIGN_NO_COPY);
  TF_DeleteTensor(tensor);
  CHECK(layout_of(handle).data == data && ((float*)data)[3] == 3 && !layout_of(handle).read_only);
  TFBUF_DeleteHandle(handle);
}

static void bad_input(TFBUF_Foreign* other) {
  Handle* handle = wrap(0, 1, false);
  CHECK(TFBUF_OpenForeign("/absent.so") == NULL && SAYS("absent"));
  CHECK(TFBUF_OpenForeign("libm.so.6") == NULL && SAYS("TF_NewTensor"));
  CHECK(TFBUF_NewForeign(NULL) == NULL && SAYS("NULL"));
  CHECK(TFBUF_HandleToForeign(NULL, handle, 0) == NULL && SAYS("library is NULL"));
  CHECK(TFBUF_HandleToForeign(other, NULL, 0) == NULL && SAYS("handle is NULL"));
  CHECK(TFBUF_HandleToForeign(other, handle, 4) == NULL && SAYS("flags"));
  CHECK(TFBUF_HandleFromForeign(other, NULL, 0) == NULL && SAYS("tensor is NULL"));
  CHECK(TFBUF_HandleTakeForeign(other, (TF_Tensor*)handle, 0) == NULL && SAYS("tfbuf's own"));
  CHECK(!TFBUF_GetLayout(handle, NULL) && SAYS("layout is NULL"));
  TFBUF_DeleteHandle(handle);
  TFBUF_DeleteHandle(NULL);
  TFBUF_DeleteForeign(NULL);

  int before = releases;
  CHECK(TFBUF_WrapLayout(NULL, count_release, &releases) == NULL && releases == before + 1);

  /* TensorFlow would abort on this shape, so one of the two calls must refuse it. */
  int64_t dims[] = {INT64_C(1) << 40, INT64_C(1) << 40, 0};
  TFBUF_Layout layout = {values, dims, NULL, 3, TF_FLOAT, false};
  handle = TFBUF_WrapLayout(&layout, NULL, NULL);
  CHECK(TFBUF_HandleToForeign(other, handle, 0) == NULL);
  TFBUF_DeleteHandle(handle);
}

int main(void) {
  TFBUF_Foreign* other = TFBUF_OpenForeign(NULL);
  CHECK(other != NULL);
  copies_only_if_allowed(other, wrap(1, 1, false), "aligned", 2);
  copies_only_if_allowed(other, wrap(0, 2, false), "strided", 2);
  copies_only_if_allowed(other, wrap(0, 1, true), "read-only", 1);
  read_only_memory_comes_back_read_only(other);
  a_lent_view_does_not_stand_for_the_owner(other);
  a_borrowed_tensor_outlives_its_pointer(other);
  bad_input(other);
  TFBUF_DeleteForeign(other);
  printf("%d releases\n", releases);
  return 0;
}
