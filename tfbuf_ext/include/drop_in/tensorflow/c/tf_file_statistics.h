/* Stands in for TensorFlow's header of this name. */
#ifndef TENSORFLOW_C_TF_FILE_STATISTICS_H_
#define TENSORFLOW_C_TF_FILE_STATISTICS_H_

#include <stdbool.h>
#include <stdint.h>

typedef struct TF_FileStatistics {
  int64_t length;     /* In bytes. */
  int64_t mtime_nsec; /* When it was last written. */
  bool is_directory;
} TF_FileStatistics;

#endif
