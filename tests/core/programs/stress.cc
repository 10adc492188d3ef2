// Many threads create, share, export and drop the same tensors, while the main one forks.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <random>
#include <thread>

#include "definitions.h"
#include "plugin_ops.h"
#include "tfbuf/c_api.h"

constexpr int kThreads = 6, kSlots = 4, kRounds = 1500, kForks = 50;
constexpr int64_t kLarge = 1 << 18;  // enough for the pool, and for the cache of blocks

static std::atomic<Handle> slots[kSlots];  // each holds a reference to a vector of ones
static std::atomic<int> wrapped, deallocated, wrong;
static std::atomic<bool> forking;

static Handle ones(int64_t count, TF_Status* own) {
  float* data = new float[count];
  std::fill(data, data + count, 1);
  ++wrapped;
  auto release = [](void* data, size_t, void*) {
    delete[] static_cast<float*>(data);
    ++deallocated;
  };
  return TFBUF_WrapStrided(TF_FLOAT, &count, nullptr, 1, data, 4 * count, 0, false, release,
                           nullptr, own);
}

// Consumes `input`, so that the op may reuse its memory if no other thread holds it.
static Handle apply(const char* name, Handle input, TF_Status* own) {
  TFE_Op* call = TFE_NewOp(context, name, own);
  TFE_OpAddInput(call, input, own);
  TFE_DeleteTensorHandle(input);
  Handle output = nullptr;
  int count = 1;
  TFE_Execute(call, &output, &count, own);
  TFE_DeleteOp(call);
  return output;
}

static Handle through_a_tensor(Handle input, TF_Status* own) {
  TF_Tensor* tensor = TFE_TensorHandleResolve(input, own);
  TFE_DeleteTensorHandle(input);
  TF_TensorMaybeMove(tensor);
  Handle output = TFE_NewTensorHandle(tensor, own);
  TF_DeleteTensor(tensor);
  return output;
}

static Handle through_dlpack(Handle input, TF_Status* own) {
  auto exported = TFBUF_HandleToDLPackVersioned(input, own);
  TFE_DeleteTensorHandle(input);
  return TFBUF_HandleFromDLPackVersioned(exported, own);
}

enum { STEP_KINDS = 6 };

// Consumes a vector of ones, and returns one.
static Handle step(int kind, Handle x, TF_Status* own) {
  if (kind == 0) return through_a_tensor(x, own);
  if (kind == 1) return through_dlpack(x, own);
  if (kind == 2) return apply("Neg", apply("Neg", x, own), own);
  if (kind == 3) return apply("negated", apply("negated", x, own), own);
  if (kind == 4) return apply("Plugin", x, own);
  TFE_ContextClearCaches(context);
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_WARN);
  return x;
}

static bool is_ones(Handle x, TF_Status* own) {
  auto data = static_cast<float*>(TFBUF_HandleData(x));
  return data && data[0] == 1 && data[TFE_TensorHandleNumElements(x, own) - 1] == 1;
}

static void churn(int seed) {
  TF_Status* own = TF_NewStatus();
  std::minstd_rand random(seed);
  for (int round = 0; round < kRounds || forking; ++round) {
    Handle x = slots[random() % kSlots].exchange(nullptr);
    if (x == nullptr || round % 16 == 0) {
      TFE_DeleteTensorHandle(x);
      x = ones(random() % 64 ? 8 : kLarge, own);
    }
    Handle shared = TFE_TensorHandleCopySharingTensor(x, own);
    TFE_DeleteTensorHandle(slots[random() % kSlots].exchange(shared));
    x = step(random() % STEP_KINDS, x, own);
    wrong += !is_ones(x, own);
    TFE_DeleteTensorHandle(slots[random() % kSlots].exchange(x));
  }
  TF_DeleteStatus(own);
}

// A lock that another thread held at the fork would stop the child for ever.
static bool child_can_work() {
  if (fork() == 0) {
    alarm(30);
    Handle x = ones(kLarge, status);
    for (int kind = 0; kind < STEP_KINDS; ++kind) x = step(kind, x, status);
    _exit(is_ones(x, status) ? 0 : 1);
  }
  int outcome;
  return wait(&outcome) > 0 && outcome == 0;
}

int main() {
  open_context();
  define("Plugin", {"x: float"}, {"y: float"});
  implement("Plugin", pass_through);
  string bytes = definition("negated", "Neg");
  TFE_ContextAddFunctionDef(context, bytes.data(), bytes.size(), status);

  // The sanitizers' own allocators can be left locked in a child.
  int forks = std::getenv("FORK") ? kForks : 0, working = 0;
  forking = true;
  std::vector<std::thread> threads;
  for (int seed = 1; seed <= kThreads; ++seed) threads.emplace_back(churn, seed);
  while (working < forks && child_can_work()) ++working;
  forking = false;
  for (std::thread& thread : threads) thread.join();
  for (auto& slot : slots) TFE_DeleteTensorHandle(slot);

  ROW("children", working, forks);
  ROW("wrong values", wrong.load(), 0);
  ROW("each deallocated once", deallocated.load(), wrapped.load());
  ROW("live storages", TFBUF_ReadCounter(TFBUF_LIVE_STORAGES), 0);
  return finish();
}
