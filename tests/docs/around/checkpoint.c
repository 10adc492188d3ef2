/* Prints the size of each tensor that the manual's block reads. */
#include <stdio.h>

#include "tfbuf/c_api.h"

#define TF_DeleteTensor(tensor) \
  (printf("%zu\n", TF_TensorByteSize(tensor)), TF_DeleteTensor(tensor))

int main(void) {
  TF_Status* status = TF_NewStatus();

#include "block.h"

  return TF_GetCode(status);
}
