// What the library does in a program that has changed its own state: `host_state SCENARIO`.
#include <pthread.h>
#include <unistd.h>

#include <cfenv>
#include <clocale>

#include "definitions.h"
#include "plugin_ops.h"

static float default_rate;

static void* read_rate(TF_OpKernelConstruction* construction) {
  TF_OpKernelConstruction_GetAttrFloat(construction, "rate", &default_rate, status);
  return nullptr;
}

static void run_op_with_a_float_default() {
  define("Rated", {"x: FLOAT"}, {"y: float"}, {"rate: float = 0.7", "kind: type = DT_INT32"});
  implement("Rated", pass_through, read_rate);
  run(op("Rated", {floats({}, {1})}));
}

static void in_another_locale() {
  ROW("set", std::setlocale(LC_CTYPE, "dotless") && std::setlocale(LC_NUMERIC, "dotless"), true);
  open_context();
  CODE("built-in", run(op("Neg", {floats({}, {1})})), TF_OK);
  CODE("defined", run_op_with_a_float_default(), TF_OK);
  ROW("default", default_rate == 0.7f, true);
  run(op("Range", {floats({}, {0.5}), floats({}, {0}), floats({}, {1})}));
  ROW("message", mentions("from 0.5 to"), true);
  ROW("restored", std::string(std::localeconv()->decimal_point), ",");
}

// With every trap on, any rounding at all outside a kernel would end the program.
static void with_traps() {
  Floats wide(1 << 16, 1e30f);
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_ALL_EXCEPT);
  int traps = fegetexcept();
  open_context();
  run_op_with_a_float_default();
  string bytes = definition("squared", "Square");
  TFE_ContextAddFunctionDef(context, bytes.data(), bytes.size(), status);
  Floats eager = values_of(run(op("Square", {floats({1 << 16}, wide)})));
  Floats called = values_of(run(op("squared", {floats({1 << 16}, wide)})));
  Floats rounded = values_of(run(op("Round", {floats({2}, {0.3f, 2.5f})})));
  bool is_restored = fegetexcept() == traps && std::fegetround() == FE_UPWARD;
  std::fesetenv(FE_DFL_ENV);
  ROW("restored", is_restored, true);
  ROW("default", default_rate == 0.7f, true);
  ROW("overflow", eager == Floats(1 << 16, __builtin_inff()), true);
  ROW("in a function", called == eager, true);
  ROW("rounded", rounded, Floats{0, 2});
}

static void leave_only_the_workers() {
  open_context();
  CODE("shared", run(op("Exp", {floats({1 << 20}, Floats(1 << 20))})), TF_OK);
  finish();
  alarm(60);
  pthread_exit(nullptr);
}

int main(int, char** arguments) {
  std::string scenario = arguments[1];
  if (scenario == "locale") in_another_locale();
  if (scenario == "traps") with_traps();
  if (scenario == "exit") leave_only_the_workers();
  return finish();
}
