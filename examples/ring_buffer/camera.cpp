// A camera whose thread fills a ring of 1080p frames, and lends each out with no copy.
//
//   c++ -std=c++17 -O2 -shared -fPIC -pthread camera.cpp -o libcamera.so $(tfbuf config)
//
// A slot returns to the ring when the last tensor or array over it goes, on whatever thread. So a
// frame that someone still holds is never overwritten, and the ring may outlive the camera.
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "tfbuf/tfbuf.hpp"

namespace {

constexpr int64_t kHeight = 1080, kWidth = 1920, kChannels = 3;
// Capture hardware pads each row, here from 5760 bytes to a multiple of 256.
constexpr int64_t kPitch = (kWidth * kChannels + 255) / 256 * 256;
constexpr size_t kSlotBytes = kHeight * kPitch;

using Frame = tfbuf::View<uint8_t, 3>;

template <class T>
class Queue {
 public:
  void push(T item) {
    std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
    changed_.notify_one();
  }

  // Waits for an item. False once the queue is closed, or if none comes in time.
  bool pop(T& item, std::chrono::duration<double> timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return closed_ || !items_.empty(); });
    if (closed_ || items_.empty()) return false;
    item = std::move(items_.front());
    items_.pop_front();
    return true;
  }

  void close() {
    std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> items_;
  bool closed_ = false;
};

struct Ring {
  explicit Ring(size_t slots) : memory(slots * kSlotBytes) {
    for (size_t slot = 0; slot < slots; slot++) free_slots.push(&memory[slot * kSlotBytes]);
  }

  std::vector<uint8_t> memory;
  Queue<uint8_t*> free_slots;
};

struct GiveBack {
  std::shared_ptr<Ring> ring;
  void operator()(uint8_t* slot) const { ring->free_slots.push(slot); }
};

Frame lend(const std::shared_ptr<Ring>& ring, uint8_t* slot) {
  std::unique_ptr<uint8_t, GiveBack> loan(slot, GiveBack{ring});
  return Frame(tfbuf::adopt(std::move(loan), kSlotBytes, {kHeight, kWidth, kChannels},
                            {kPitch, kChannels, 1}));
}

// Stands in for the hardware: every pixel of a frame holds its number.
void expose(const Frame& frame, uint8_t number) {
  for (int64_t row = 0; row < kHeight; row++) {
    std::memset(&frame(row, 0, 0), number, kWidth * kChannels);
  }
}

}  // namespace

class Camera {
 public:
  explicit Camera(size_t slots)
      : ring_(std::make_shared<Ring>(slots)), thread_([this] { capture(); }) {}

  ~Camera() {
    running_ = false;
    ring_->free_slots.close();
    thread_.join();
  }

  tfbuf::Handle next(double timeout) {
    tfbuf::Handle frame;
    filled_.pop(frame, std::chrono::duration<double>(timeout));
    return frame;
  }

 private:
  void capture() {
    uint8_t number = 0;
    while (running_) {
      uint8_t* slot;
      if (!ring_->free_slots.pop(slot, std::chrono::seconds(1))) continue;
      Frame frame = lend(ring_, slot);
      expose(frame, number++);
      filled_.push(frame.handle());
    }
  }

  std::shared_ptr<Ring> ring_;
  Queue<tfbuf::Handle> filled_;
  std::atomic<bool> running_{true};
  std::thread thread_;
};

extern "C" {

// Returns an owned camera, or NULL.
Camera* camera_open(size_t slots) try {
  return 0 < slots && slots <= 64 ? new Camera(slots) : nullptr;
} catch (const std::exception&) {
  return nullptr;
}

// Borrows `camera`. Returns an owned handle to the next frame, or NULL after `timeout` seconds.
TFE_TensorHandle* camera_next(Camera* camera, double timeout) {
  return camera->next(timeout).release();
}

// Consumes `camera`. Frames that have been lent out stay valid.
void camera_close(Camera* camera) { delete camera; }
}
