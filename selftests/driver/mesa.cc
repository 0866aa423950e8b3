// SPDX-License-Identifier: MIT
// A client that knows only mainline's four ioctls, and uses them in the way of Mesa's Teflon.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/client.h"
#include "userspace/base/error.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::selftest {
namespace {

// Mesa asserts that each call returns 0.
template <typename Args>
Args Assert(int fd, unsigned long request, Args args) {
  if (ioctl(fd, request, &args) != 0) {
    Fail(ErrorKind::kDevice, "ioctl {:#x}: {}", request, std::strerror(errno));
  }
  return args;
}

// Every access waits, and makes a new mapping. Only a write hands the buffer back.
class MesaBuffer : public Buffer {
 public:
  MesaBuffer(int fd, const drm_rocket_create_bo& bo)
      : Buffer(bo.size, bo.dma_address), fd_(fd), bo_(bo) {}

  ~MesaBuffer() override {
    for (void* map : maps_) munmap(map, size());
    drm_gem_close args{bo_.handle};
    ioctl(fd_, DRM_IOCTL_GEM_CLOSE, &args);
  }

  uint32_t handle() const { return bo_.handle; }

 private:
  ByteSpan Mapped() override {
    void* map = mmap(nullptr, bo_.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd_, bo_.offset);
    if (map == MAP_FAILED) Fail(ErrorKind::kDevice, "mmap: {}", std::strerror(errno));
    return {static_cast<uint8_t*>(maps_.emplace_back(map)), size()};
  }

  size_t SyncLines(Syncing::Direction way, std::span<const ByteRange> /*lines*/) override {
    if (way == Syncing::kToHost) {
      Assert(fd_, DRM_IOCTL_ROCKET_PREP_BO, drm_rocket_prep_bo{bo_.handle, 0, INT64_MAX});
    } else {
      Assert(fd_, DRM_IOCTL_ROCKET_FINI_BO, drm_rocket_fini_bo{bo_.handle});
    }
    return size();
  }

  int fd_;
  drm_rocket_create_bo bo_;
  std::vector<void*> maps_;
};

// A graph is one SUBMIT of small jobs, whose tasks hold links all the same. No list has the
// commands or the weights, and nothing waits but the next access.
class MesaDevice : public ForwardingDevice {
 public:
  explicit MesaDevice(Device& device)
      : ForwardingDevice(device), file_(open(info().name.c_str(), O_RDWR | O_CLOEXEC)) {}

  std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
    const drm_rocket_create_bo args{static_cast<uint32_t>(size)};
    return std::make_unique<MesaBuffer>(file_.get(),
                                        Assert(file_.get(), DRM_IOCTL_ROCKET_CREATE_BO, args));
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
      jobs.push_back({.tasks = AddressOf(&tasks[first]),
                      .out_bo_handles = AddressOf(activations.data()),
                      .task_count = static_cast<uint32_t>(count),
                      .task_struct_size = sizeof(drm_rocket_task),
                      .out_bo_handle_count = static_cast<uint32_t>(activations.size())});
    }
    Assert(file_.get(), DRM_IOCTL_ROCKET_SUBMIT,
           drm_rocket_submit{AddressOf(jobs.data()), static_cast<uint32_t>(jobs.size()), 40});
    return {JobStatus::kDone};
  }

 private:
  FileDescriptor file_;
};

void MesaPattern(Context& context) {
  SyntheticNetwork network(7, DataType::kUint8, {1, 4, 4, 32}, 109);
  for (int layer = 0; layer < 160; ++layer) network.Convolve({});
  const Graph& graph = network.graph();
  MesaDevice device(context.device());
  Session session(device, Compile(graph));
  const auto layers = ScoreLayers(graph, session, {NoiseInputs(graph, 1), NoiseInputs(graph, 2)});
  for (const auto& [op, score] : layers) {
    context.Check(score.passed(), "layer {}: wrong channels {}", op, score.FailedChannels());
  }
}

}  // namespace

Cases MesaCases() {
  return {{"driver.mesa-pattern", "160 layers run as Mesa submits them.", MesaPattern}};
}

}  // namespace rocket::selftest
