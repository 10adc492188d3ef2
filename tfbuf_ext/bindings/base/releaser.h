/* What owner.pyx needs from the platform for its releaser thread. */
#ifndef TFBUF_RELEASER_H_
#define TFBUF_RELEASER_H_

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

/* `slot` is the address of a pointer of any type. */
#define replace_pointer(slot, expected, new) \
  __sync_bool_compare_and_swap((void**)(slot), expected, new)
#define take_pointer(slot) __atomic_exchange_n((void**)(slot), NULL, __ATOMIC_SEQ_CST)

/* Starts a detached thread that takes no signals. It does not inherit the caller's real-time
 * priority, at which it would compete with the caller. `name` is borrowed. Returns 0 on failure. */
static inline int start_ordinary_thread(void* (*run)(void*), const char* name) {
  pthread_attr_t attributes;
  pthread_t thread;
  sigset_t all_signals, previous;
  struct sched_param priority = {0};
  int policy = sched_getscheduler(0);
  if (pthread_attr_init(&attributes) != 0) return 0;
  if (policy == SCHED_FIFO || policy == SCHED_RR) {
    pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
    pthread_attr_setschedpolicy(&attributes, SCHED_OTHER);
    pthread_attr_setschedparam(&attributes, &priority);
  }
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, &previous);
  int is_started = pthread_create(&thread, &attributes, run, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  pthread_attr_destroy(&attributes);
  if (is_started) {
    pthread_setname_np(thread, name);
    pthread_detach(thread);
  }
  return is_started;
}

#endif
