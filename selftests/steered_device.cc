// SPDX-License-Identifier: MIT
#include "selftests/steered_device.h"

#include <list>
#include <mutex>
#include <numeric>

#include "selftests/network_check.h"
#include "userspace/base/file.h"
#include "userspace/device/activity.h"
#include "userspace/device/forwarding_device.h"
#include "userspace/device/open.h"
#include "userspace/npu/compile.h"

namespace rocket::selftest {
namespace {

class SteeredDevice : public ForwardingDevice {
 public:
  explicit SteeredDevice(std::unique_ptr<Device> mainline)
      : ForwardingDevice(*mainline), mainline_(std::move(mainline)), info_(mainline_->info()) {
    info_.cores.resize(cores_.size());
    std::iota(info_.cores.begin(), info_.cores.end(), 0);
  }

  const DeviceInfo& info() const override { return info_; }

  JobResult Run(const Job& job) override {
    const std::lock_guard lock(mutex_);
    if (job.core && job.core != wanted_) Steer(*job.core);
    Job anywhere = job;
    anywhere.core.reset();
    JobResult result = ForwardingDevice::Run(anywhere);
    result.core = wanted_.value_or(0);
    return result;
  }

  uint64_t InterruptCount(int core) const override { return Raised(core) - of_parking_.at(core); }

 private:
  struct Parked {
    std::unique_ptr<Device> file;
    int core;
  };

  uint64_t Raised(int core) const {
    return CountInterrupts(std::string(AsText(ReadFile("/proc/interrupts"))), cores_.at(core).name);
  }

  // A file stays with the core that ran its latest job.
  void ParkOne() {
    const std::vector<uint64_t> before =
        Transformed(info_.cores, [&](int core) { return Raised(core); });
    Parked& one = parked_.emplace_back(Parked{OpenDevice(info_.name), -1});
    const Graph graph = SweepLayer(32, 0);
    RunOnce(*one.file, graph, Compile(graph, OptionsFor(*one.file)), 0);
    for (const int core : info_.cores) {
      const uint64_t raised = Raised(core) - before[core];
      of_parking_[core] += raised;
      if (raised > 0) one.core = core;
    }
  }

  // The steered file counts for its own core, so each of the others needs two.
  void Steer(int wanted) {
    RequireCore(wanted);
    parked_.clear();
    const auto is_full = [&](int core) {
      return std::ranges::count(parked_, core, &Parked::core) >= 2;
    };
    while (parked_.size() < 4 * cores_.size() && !std::ranges::all_of(info_.cores, is_full))
      ParkOne();
    std::erase_if(parked_, [&](const Parked& one) { return one.core == wanted; });
    wanted_ = wanted;
  }

  std::unique_ptr<Device> mainline_;
  DeviceInfo info_;
  std::vector<BoundCore> cores_ = BoundCores();
  std::vector<uint64_t> of_parking_ = std::vector<uint64_t>(cores_.size());
  std::mutex mutex_;
  std::list<Parked> parked_;
  std::optional<int> wanted_;
};

}  // namespace

std::unique_ptr<Device> SteerByCore(std::unique_ptr<Device> mainline) {
  return std::make_unique<SteeredDevice>(std::move(mainline));
}

}  // namespace rocket::selftest
