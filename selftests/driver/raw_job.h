// SPDX-License-Identifier: MIT
#pragma once

#include "selftests/driver/client.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/program/decoder.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::selftest {

// The bytes of a RawJob's input, and of each convolution's output.
inline constexpr size_t kPlaneBytes = 8 * 8 * 32;

struct RawShape {
  uint64_t seed = 1;
  int convolutions = 3;
  bool pools = false;          // A pooling layer follows the convolutions.
  bool second_window = false;  // It uses the second window of the convolution buffer.
};

// A small network, with one task for each layer and its input in place, that a case can submit in
// its own way.
class RawJob : private ForwardingDevice {
 public:
  explicit RawJob(const Client& client, const RawShape& shape = {});

  drm_rocket_job ForSubmit() const { return JobOf(tasks, reads, writes); }
  drm_rocket_queue_job ForQueue(uint32_t flags = 0, uint32_t core = 0) const;
  drm_rocket_create_cmdbuf ForCreate(uint32_t flags = DRM_ROCKET_CMDBUF_CHAIN) const;
  // Registers the tasks as they are now, with these flags.
  drm_rocket_run_cmdbuf ForRun(uint32_t queue = 0, uint32_t flags = DRM_ROCKET_CMDBUF_CHAIN) const;

  // Goes through the tasks `times` times, which makes a longer job with the same result.
  void Repeat(int times);

  // These read and change the command words in the client's own buffer.
  std::vector<uint64_t> Words(size_t task) const;
  void SetWords(size_t task, const std::vector<uint64_t>& words);
  // These read and change the address of the first memory that the task has this use for.
  uint32_t Get(size_t task, Use use) const;
  void Set(size_t task, Use use, uint32_t address) { Set(task, AddressField(task, use), address); }
  // Replaces the whole register that holds `field`.
  void Set(size_t task, const hw::Field& field, uint32_t value);

  // These wait for the job, if it listed its output.
  bool OutputIsRight();
  bool OutputIsUntouched() { return Output() == untouched_; }
  Bytes Output() { return session_.ReadTensor(graph_.outputs[0]); }
  void EraseOutput();

  Buffer& BufferAt(uint32_t address) const;
  // Returns the input or the output that lies at `address`, as the NPU stores it.
  Bytes PlaneAt(uint32_t address) const;

  std::vector<drm_rocket_task> tasks;
  std::vector<uint32_t> reads;
  std::vector<uint32_t> writes;

 private:
  const hw::Field& AddressField(size_t task, Use use) const;
  void Register(Job& /*job*/) override {}
  JobResult Run(const Job& job) override;

  const Client& client_;
  std::vector<Buffer*> buffers_;
  Graph graph_;
  Session session_;
  Bytes input_;
  Bytes untouched_;
  uint32_t output_address_;
};

// Runs a new job of the client's, and checks its status and bytes.
void ExpectHealthy(const Client& client, uint64_t seed = 99);

}  // namespace rocket::selftest
