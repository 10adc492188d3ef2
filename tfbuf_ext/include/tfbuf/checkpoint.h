/* Reading checkpoints in TensorFlow's V2 format. Many threads can use one reader at once.
 *
 * Every pointer argument is borrowed, unless its comment says otherwise. */
#ifndef TFBUF_CHECKPOINT_H_
#define TFBUF_CHECKPOINT_H_

#include "tfbuf/macros.h"
#include "tfbuf/tf_datatype.h"
#include "tfbuf/tf_status.h"
#include "tfbuf/tf_tensor.h"

TFBUF_BEGIN_DECLS

typedef struct TF_CheckpointReader TF_CheckpointReader;

/* Reads and verifies `prefix`.index. Returns a reader that the caller owns, or NULL. A data file
 * that is missing or damaged fails only the reads of its tensors. */
TF_CAPI_EXPORT TF_CheckpointReader* TF_NewCheckpointReader(const char* prefix, TF_Status* status);

/* Consumes `reader`, which may be NULL. Tensors that came from it stay valid. */
TF_CAPI_EXPORT void TF_DeleteCheckpointReader(TF_CheckpointReader* reader);

/* The number of tensors. One that is stored as slices counts once. */
TF_CAPI_EXPORT int TF_CheckpointReaderSize(TF_CheckpointReader* reader);

/* The name at `index` in byte order, borrowed from the reader, or NULL if it is out of range. */
TF_CAPI_EXPORT const char* TF_CheckpointReaderGetVariable(TF_CheckpointReader* reader, int index);

/* 1 or 0. */
TF_CAPI_EXPORT int TF_CheckpointReaderHasTensor(TF_CheckpointReader* reader, const char* name);

/* 0 if there is no such tensor. It may be a type that cannot be read, such as TF_VARIANT. */
TF_CAPI_EXPORT TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader* reader,
                                                                  const char* name);

/* The rank, or -1 if there is no such tensor. */
TF_CAPI_EXPORT int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader* reader,
                                                         const char* name);

/* Writes the shape to `dims`. `num_dims` must be the rank. */
TF_CAPI_EXPORT void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader* reader,
                                                        const char* name, int64_t* dims,
                                                        int num_dims, TF_Status* status);

/* Reads a tensor into new memory and verifies its checksum. The caller owns the result. On NULL
 * the code is TF_NOT_FOUND for an unknown name or a missing file, TF_DATA_LOSS for a damaged one,
 * and TF_UNIMPLEMENTED for a type that no tensor can have. */
TF_CAPI_EXPORT TF_Tensor* TF_CheckpointReaderGetTensor(TF_CheckpointReader* reader,
                                                       const char* name, TF_Status* status);

TFBUF_END_DECLS

#endif
