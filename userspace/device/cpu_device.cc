// SPDX-License-Identifier: MIT
#include "userspace/device/cpu_device.h"

#include "userspace/base/error.h"

namespace rocket {
namespace {

class CpuDevice : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }
  std::unique_ptr<Buffer> CreateBuffer(size_t /*size*/) override { Refuse(); }
  JobResult Run(const Job& /*job*/) override { Refuse(); }
  uint64_t InterruptCount(int /*core*/) const override { return 0; }

 private:
  [[noreturn]] static void Refuse() {
    Fail(ErrorKind::kInput,
         "this needs an NPU or the sim; the device cpu runs only models that are compiled for it");
  }

  DeviceInfo info_{.name = "cpu", .soc = "none", .is_sim = false, .chip = &hw::DefaultChip()};
};

}  // namespace

std::unique_ptr<Device> OpenCpuDevice() { return std::make_unique<CpuDevice>(); }

}  // namespace rocket
