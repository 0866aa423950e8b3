// SPDX-License-Identifier: MIT
// A client that knows only mainline's four ioctls, and uses them in the way of Mesa's Teflon.
#include "selftests/driver/cases.h"
#include "selftests/driver/client.h"
#include "selftests/network_check.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/compile.h"

namespace rocket::selftest {
namespace {

// Every access waits, and makes a new mapping. Only a write hands the buffer back.
class MesaBuffer : public Buffer {
 public:
  MesaBuffer(const Client& client, const drm_rocket_create_bo& bo)
      : Buffer(bo.size, bo.dma_address), client_(client), bo_(bo) {}

  ~MesaBuffer() override {
    maps_.clear();
    drm_gem_close args{bo_.handle};
    client_.Call(DRM_IOCTL_GEM_CLOSE, &args);
  }

  uint32_t handle() const { return bo_.handle; }

 private:
  ByteSpan Mapped() override {
    return {maps_.emplace_back(Map(client_.fd(), bo_.offset, size())).get(), size()};
  }

  size_t SyncLines(Syncing::Direction way, std::span<const ByteRange> /*lines*/) override {
    if (way == Syncing::kToHost) {
      client_.Must(drm_rocket_prep_bo{bo_.handle, 0, INT64_MAX});
    } else {
      client_.Must(drm_rocket_fini_bo{bo_.handle});
    }
    return size();
  }

  const Client& client_;
  drm_rocket_create_bo bo_;
  std::vector<Mapping> maps_;
};

// A graph is one SUBMIT of small jobs, though its tasks still hold links. No job lists the buffers
// of the commands or the weights, and only the next access to a buffer waits for the jobs.
class MesaDevice : public ForwardingDevice {
 public:
  explicit MesaDevice(const Client& client) : ForwardingDevice(client.device()), client_(client) {}

  std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
    const drm_rocket_create_bo args{static_cast<uint32_t>(size)};
    return std::make_unique<MesaBuffer>(client_, client_.Must(args));
  }

  void Register(Job& /*job*/) override {}

  JobResult Run(const Job& job) override {
    std::vector<drm_rocket_task> tasks;
    std::vector<uint32_t> activations;
    tasks.reserve(job.tasks.size());
    activations.reserve(job.writes.size());
    for (const hw::TaskLocation& task : job.tasks) tasks.push_back({task.address, task.words});
    for (Buffer* buffer : job.writes)
      activations.push_back(static_cast<MesaBuffer*>(buffer)->handle());

    std::vector<drm_rocket_job> jobs;
    for (size_t first = 0; first < tasks.size(); first += jobs.back().task_count) {
      const size_t count = std::min(1 + jobs.size() % 2, tasks.size() - first);
      jobs.push_back(JobOf({&tasks[first], count}, {}, activations));
    }
    client_.Submit(jobs);
    return {JobStatus::kDone};
  }

 private:
  const Client& client_;
};

void MesaPattern(const Client& client) {
  SyntheticNetwork network(7, DataType::kUint8, {1, 4, 4, 32}, 109);
  for (int layer = 0; layer < 160; ++layer) network.Convolve({});
  const Graph& graph = network.graph();
  MesaDevice device(client);
  Session session(device, CompileFor(client.context(), graph));
  CheckScores(client.context(),
              ScoreLayers(graph, session, {NoiseInputs(graph, 1), NoiseInputs(graph, 2)}));
}

}  // namespace

Cases MesaCases() {
  return {{"driver.mesa-pattern", "160 layers run as Mesa submits them.", MesaPattern}};
}

}  // namespace rocket::selftest
