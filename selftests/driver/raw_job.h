// SPDX-License-Identifier: MIT
// For the cases that make their own ioctls.
#pragma once

#include "selftests/harness.h"
#include "uapi/drm/rocket_accel.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::selftest {

inline constexpr int64_t kForever = INT64_MAX;

inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// A file of its own on the context's node.
class Client {
 public:
  explicit Client(Context& context);

  Device& device() const { return *device_; }

  // Checks that the call fails with `error`, or for 0 that it returns exactly 0.
  void Expect(int error, unsigned long request, void* args, const std::string& what) const;

  // Returns 0 or the error.
  int Call(unsigned long request, void* args) const;

 private:
  Context& context_;
  std::unique_ptr<Device> device_;
};

// A network of three tasks with its input in place, ready for a case to submit in its own way.
class RawJob : private ForwardingDevice {
 public:
  explicit RawJob(Device& device, uint64_t seed = 1);

  drm_rocket_job ForSubmit() const;
  drm_rocket_queue_job ForQueue() const;

  // These wait for the job, if it listed its output.
  bool OutputIsRight();
  bool OutputIsUntouched();

  std::vector<drm_rocket_task> tasks;
  std::vector<uint32_t> reads;
  std::vector<uint32_t> writes;

 private:
  JobResult Run(const Job& job) override;

  Graph graph_;
  Session session_;
  Bytes input_;
  Bytes untouched_;
};

}  // namespace rocket::selftest
