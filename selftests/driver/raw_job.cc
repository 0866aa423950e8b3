// SPDX-License-Identifier: MIT
#include "selftests/raw_job.h"

#include <sys/ioctl.h>

#include <cerrno>

#include "userspace/compiler/compile.h"
#include "userspace/device/drm_device.h"
#include "userspace/device/open.h"
#include "userspace/graph/synthetic.h"
#include "userspace/reference/reference.h"

namespace rocket::selftest {

Client::Client(Context& context)
    : context_(context), device_(OpenDevice(context.device().info().name)) {}

int Client::Call(unsigned long request, void* args) const {
  const int result = ioctl(DrmFile(*device_), request, args);
  const int error = errno;
  context_.Check(result <= 0, "the ioctl returned {}", result);
  return result < 0 ? error : 0;
}

void Client::Expect(int error, unsigned long request, void* args, const std::string& what) const {
  const int actual = Call(request, args);
  context_.Check(actual == error, "{}: got '{}', not '{}'", what, std::strerror(actual),
                 std::strerror(error));
}

RawJob::RawJob(Device& device, uint64_t seed)
    : ForwardingDevice(device),
      graph_(SyntheticNetwork(seed, DataType::kUint8, {1, 8, 8, 32}, 109)
                 .Convolve({})
                 .Convolve({})
                 .Convolve({})
                 .graph()),
      session_(*this, Compile(graph_)),
      input_(NoiseInputs(graph_, seed)[0]),
      untouched_(session_.Run({input_})[0]) {}

// Keeps the Session's job instead of running it.
JobResult RawJob::Run(const Job& job) {
  for (const hw::TaskLocation& task : job.tasks) tasks.push_back({task.address, task.words});
  reads = DrmHandles(job.reads);
  writes = DrmHandles(job.writes);
  return {JobStatus::kDone};
}

drm_rocket_job RawJob::ForSubmit() const {
  return {.tasks = AddressOf(tasks.data()),
          .in_bo_handles = AddressOf(reads.data()),
          .out_bo_handles = AddressOf(writes.data()),
          .task_count = static_cast<uint32_t>(tasks.size()),
          .task_struct_size = sizeof(drm_rocket_task),
          .in_bo_handle_count = static_cast<uint32_t>(reads.size()),
          .out_bo_handle_count = static_cast<uint32_t>(writes.size())};
}

drm_rocket_queue_job RawJob::ForQueue() const {
  const drm_rocket_job job = ForSubmit();
  return {job.tasks,
          job.in_bo_handles,
          job.out_bo_handles,
          job.task_count,
          job.task_struct_size,
          job.in_bo_handle_count,
          job.out_bo_handle_count};
}

bool RawJob::OutputIsRight() {
  Bytes input = input_;
  for (const Operator& op : graph_.operators) {
    const Bytes output = session_.ReadTensor(op.output);
    reference::Score score(graph_.tensors[op.output]);
    score.Add(output, reference::Evaluate(graph_, op, input));
    if (!score.passed()) return false;
    input = output;
  }
  return true;
}

bool RawJob::OutputIsUntouched() { return session_.ReadTensor(graph_.outputs[0]) == untouched_; }

}  // namespace rocket::selftest
