/* The thread that loaded the library, which in most programs does most of the work. State that only
 * it may change needs no locked instruction, and no cleaning up when a thread ends. */
#ifndef TFBUF_LOADING_THREAD_H_
#define TFBUF_LOADING_THREAD_H_

#include <pthread.h>

static pthread_t loading_thread;

__attribute__((constructor)) static void note_loading_thread(void) {
  loading_thread = pthread_self();
}

static inline int is_loading_thread(void) { return pthread_equal(pthread_self(), loading_thread); }

#endif
