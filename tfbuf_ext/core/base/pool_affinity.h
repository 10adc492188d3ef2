/* Which CPUs the pool's workers run on.
 *
 * They are those of the calling thread's affinity mask, with one exception. An OpenMP runtime that
 * is told to bind its threads also binds the thread that loads it, to one "place" such as a core.
 * That is meant for this thread alone, so the workers get the CPUs of all the places. The runtime
 * made those from the mask that it found, so `taskset` still holds. */
#ifndef TFBUF_CORE_POOL_AFFINITY_H_
#define TFBUF_CORE_POOL_AFFINITY_H_

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline int openmp_may_bind(void) {
  return getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY") ||
         getenv("KMP_AFFINITY");
}

/* By the start of the file's name, since a wheel adds a hash to the libraries that it bundles. */
static inline int is_openmp_runtime(const char* path) {
  const char* name = strrchr(path, '/') + 1;
  return !strncmp(name, "libgomp", 7) || !strncmp(name, "libiomp", 7) ||
         !strncmp(name, "libomp", 6);
}

/* Adds all of a runtime's places to `cpus`, if `own` is one of them. */
static inline void add_openmp_places(void* runtime, const cpu_set_t* own, cpu_set_t* cpus) {
  int (*count_places)(void) = (int (*)(void))dlsym(runtime, "omp_get_num_places");
  int (*count_cpus)(int) = (int (*)(int))dlsym(runtime, "omp_get_place_num_procs");
  void (*list_cpus)(int, int*) = (void (*)(int, int*))dlsym(runtime, "omp_get_place_proc_ids");
  if (!count_places || !count_cpus || !list_cpus) return;
  cpu_set_t all, place;
  int numbers[CPU_SETSIZE];
  int is_bound = 0;
  CPU_ZERO(&all);
  for (int index = count_places() - 1; index >= 0; index--) {
    int count = count_cpus(index);
    if (count > CPU_SETSIZE) return;
    list_cpus(index, numbers);
    CPU_ZERO(&place);
    for (int cpu = 0; cpu < count; cpu++) CPU_SET(numbers[cpu], &place);
    is_bound |= CPU_EQUAL(&place, own);
    CPU_OR(&all, &all, &place);
  }
  if (is_bound) CPU_OR(cpus, cpus, &all);
}

/* A process can have several runtimes. The kernel lists them, because dl_iterate_phdr takes a lock
 * that a forked child may find held. */
static inline void add_places_of_each_runtime(const cpu_set_t* own, cpu_set_t* cpus) {
  FILE* mappings = fopen("/proc/self/maps", "re");
  if (!mappings) return;
  char* line = NULL;
  size_t capacity = 0;
  while (getline(&line, &capacity, mappings) > 0) {
    line[strcspn(line, "\n")] = 0;
    const char* path = strchr(line, '/');
    if (!path || !strstr(line, " r-xp ") || !is_openmp_runtime(path)) continue;
    void* runtime = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!runtime) continue;
    add_openmp_places(runtime, own, cpus);
    dlclose(runtime);
  }
  free(line);
  fclose(mappings);
}

/* The CPUs for the workers of the calling thread, whose mask is `own`. */
static inline void find_worker_cpus(const cpu_set_t* own, cpu_set_t* cpus) {
  *cpus = *own;
  if (!openmp_may_bind() || CPU_COUNT(own) >= sysconf(_SC_NPROCESSORS_ONLN)) return;
  add_places_of_each_runtime(own, cpus);
  /* LLVM's runtime binds a thread the first time that the thread asks it anything. */
  cpu_set_t after;
  if (sched_getaffinity(0, sizeof after, &after) == 0 && !CPU_EQUAL(&after, own)) {
    sched_setaffinity(0, sizeof *own, own);
  }
}

static inline long usable_cpus(void) {
  cpu_set_t own, cpus;
  if (sched_getaffinity(0, sizeof own, &own) != 0) return sysconf(_SC_NPROCESSORS_ONLN);
  find_worker_cpus(&own, &cpus);
  return CPU_COUNT(&cpus);
}

/* The last answer of find_worker_cpus. It starts as zeros, which no thread has for its mask. */
typedef struct {
  cpu_set_t own, cpus;
} Placement;

/* The CPUs for a worker that the calling thread starts, or NULL if it is to inherit them. */
static inline const cpu_set_t* cpus_for_new_worker(Placement* known) {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof own, &own) != 0) return NULL;
  if (!CPU_EQUAL(&own, &known->own)) {
    known->own = own;
    find_worker_cpus(&own, &known->cpus);
  }
  return CPU_EQUAL(&own, &known->cpus) ? NULL : &known->cpus;
}

#endif
