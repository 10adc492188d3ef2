// Runs a scenario once for each allocation that it makes, with that allocation failing.
//
// A scenario is a series of attempts. One that fails must blame memory. It is then repeated with
// memory to spare, so the scenario also shows that the failure left nothing half done.
#pragma once

#include <sys/wait.h>

#include <climits>
#include <memory>

#include "failing_malloc.h"
#include "rows.h"
#include "tfbuf/c_api.h"

struct Failure {
  bool blames_memory;
  std::string text;
};

inline std::string problems;
inline long errors_seen;

inline void expect(bool holds, const std::string& what) {
  if (!holds && problems.size() < 500) {
    problems += what + " (failing " + show(failing::first.load()) + "); ";
  }
}

// After a call that has a status.
inline void succeeded() {
  TF_Code code = TF_GetCode(status);
  if (code == TF_OK) return;
  Failure failure{code == TF_RESOURCE_EXHAUSTED, TF_Message(status)};
  TF_SetStatus(status, TF_OK, "");
  throw failure;
}

// After a call that has none.
inline void no_last_error() {
  std::string text = TFBUF_LastError();
  TFBUF_ClearLastError();
  if (!text.empty()) throw Failure{text.find("out of memory") != text.npos, text};
}

template <typename T>
using Owned = std::shared_ptr<T>;

// Takes what a call returned, and throws if the call failed.
template <typename T>
Owned<T> own(T* pointer, void (*destroy)(T*)) {
  Owned<T> result(pointer, [destroy](T* held) { held ? destroy(held) : void(); });
  succeeded();
  if (pointer != nullptr) return result;
  no_last_error();
  throw Failure{false, "NULL with no error"};
}

template <typename Action>
auto attempt(Action action) {
  try {
    TFBUF_ClearLastError();
    return action();
  } catch (const Failure& failure) {
    ++errors_seen;
    expect(failure.blames_memory && failing::refused > 0, failure.text);
  }
  failing::last = -1;
  TFBUF_ClearLastError();
  return action();
}

// Returns whether the scenario got as far as allocation `first`.
inline bool trial(void (*scenario)(), long first, long last) {
  int64_t storages = TFBUF_ReadCounter(TFBUF_LIVE_STORAGES);
  failing::next = failing::refused = 0;
  failing::first = first;
  failing::last = last;
  try {
    scenario();
  } catch (const Failure& failure) {
    expect(false, "no recovery from: " + failure.text);
  }
  failing::last = -1;
  expect(TFBUF_ReadCounter(TFBUF_LIVE_STORAGES) == storages, "a storage leaked");
  return failing::refused > 0;
}

inline void report(const std::string& name) {
  ROW(name, problems, "");
  ROW(name + " met errors", errors_seen > 0, true);
  problems.clear();
  errors_seen = 0;
}

// Each allocation fails alone, and then with all that follow it.
inline void sweep(const char* name, void (*scenario)()) {
  trial(scenario, -1, -1);
  for (long first = 0; trial(scenario, first, first); ++first) trial(scenario, first, LONG_MAX);
  report(name);
}

// For what a process does only once. Leaks are looked for in the few children that exit in full.
inline void sweep_in_children(const char* name, void (*scenario)()) {
  enum { MET_AN_ERROR = 100, MET_NONE, FINISHED, WENT_WRONG };
  int outcome = 0;
  for (long first = 0; outcome != FINISHED && problems.empty(); ++first) {
    if (fork() == 0) {
      bool reached = trial(scenario, first, first % 2 ? first : LONG_MAX);
      if (!problems.empty()) std::fprintf(stderr, "%s\n", problems.c_str());
      outcome = !problems.empty() ? WENT_WRONG
                : !reached        ? FINISHED
                : errors_seen     ? MET_AN_ERROR
                                  : MET_NONE;
      first % 32 == 0 ? std::exit(outcome) : _exit(outcome);
    }
    wait(&outcome);
    outcome = WIFEXITED(outcome) ? WEXITSTATUS(outcome) : WENT_WRONG;
    errors_seen += outcome == MET_AN_ERROR;
    expect(MET_AN_ERROR <= outcome && outcome <= FINISHED, "child " + show(first));
  }
  report(name);
}
