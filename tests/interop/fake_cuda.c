/* Stands in for libcuda.so.1, and prints the calls that order streams. Stream 0xbad fails. */
#include <stdint.h>
#include <stdio.h>

int cuPointerGetAttribute(int* ordinal, int attribute, uint64_t address) {
  *ordinal = 1;
  return attribute != 9 || address >> 32 == 0; /* an address cut to 32 bits is not ours */
}
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = NULL;
  return printf("retain %d\n", device) < 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { return printf("release %d\n", device) < 0; }
int cuCtxPushCurrent_v2(void* context) { return puts("push") < 0; }
int cuCtxPopCurrent_v2(void** context) { return puts("pop") < 0; }
int cuEventCreate(void** event, unsigned flags) { return *event = (void*)0xe00000000, 0; }
int cuEventRecord(void* event, void* stream) { return printf("record %p %p\n", event, stream) < 0; }
int cuEventDestroy_v2(void* event) { return printf("destroy %p\n", event) < 0; }
int cuStreamWaitEvent(void* stream, void* event, unsigned flags) {
  printf("wait %p %p\n", stream, event);
  return stream == (void*)0xbad ? 400 : 0;
}
