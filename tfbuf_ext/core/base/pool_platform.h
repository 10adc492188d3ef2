/* What the thread pool needs from Linux and the processor. */
#ifndef TFBUF_CORE_POOL_PLATFORM_H_
#define TFBUF_CORE_POOL_PLATFORM_H_

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Alone on its cache line, so that threads which write different ones do not slow each other. */
typedef struct {
  int64_t value;
} __attribute__((aligned(64))) PaddedCount;

#if defined(__x86_64__)
#define relax() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define relax() __asm__ volatile("yield")
#else
#error "tfbuf runs on x86-64 and aarch64"
#endif

/* Returns false if the time ran out. A futex has 32 bits: on these little-endian processors, the
 * low half of the word. */
static inline int sleep_while_equal(int64_t* word, int64_t seen, int seconds) {
  struct timespec limit = {seconds, 0};
  long outcome = syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, (uint32_t)seen, &limit, NULL, 0);
  return outcome == 0 || errno != ETIMEDOUT;
}

static inline void wake_sleepers(int64_t* word, int count) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count, NULL, NULL, 0);
}

/* The thread takes no signals from outside: those are for the program's own threads. Faults stay
 * open, so that a crash in a kernel still reaches the program's handler. It runs on `cpus`, or on
 * its creator's if that is NULL. */
static inline int start_detached_thread(void* (*run)(void*), void* argument,
                                        const cpu_set_t* cpus) {
  sigset_t blocked, previous;
  pthread_t thread;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  sigdelset(&blocked, SIGFPE);
  sigdelset(&blocked, SIGILL);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  int error = pthread_create(&thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (error != 0) return 0;
  if (cpus) pthread_setaffinity_np(thread, sizeof *cpus, cpus);
  pthread_setname_np(thread, "tfbuf");
  pthread_detach(thread);
  return 1;
}

#endif
