// SPDX-License-Identifier: MIT
#include "tools/machine/rig/rig.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "userspace/sim/soc/soc.h"

namespace rocket::selftest::rig {
namespace {

// The kernel's sw_sync has no header.
struct CreateFence {
  uint32_t value;
  char name[32];
  int32_t fd;
};
constexpr unsigned long kCreateFence = _IOWR('W', 0, CreateFence);
constexpr unsigned long kAdvance = _IOW('W', 1, uint32_t);

}  // namespace

// The node's number changes while a file of its predecessor is open.
std::unique_ptr<Device> OpenNode() {
  const std::filesystem::directory_iterator node("/dev/accel");
  Require(node != std::filesystem::directory_iterator(), "there is no node");
  std::unique_ptr<Device> device = OpenDrmDevice(node->path());
  Require(device != nullptr, "the node has gone");
  return device;
}

void Set(const std::string& settings) {
  const FileDescriptor memory(open("/dev/mem", O_RDWR | O_SYNC | O_CLOEXEC));
  const Mapping port = Map(memory.get(), soc::kControlPort, 4096);
  for (const char byte : settings + '\0') *reinterpret_cast<volatile uint32_t*>(port.get()) = byte;
}

int WriteText(const std::string& path, const std::string& text) {
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file.get() < 0 || write(file.get(), text.data(), text.size()) < 0 ? errno : 0;
}

Gate::Gate(const Client& client)
    : timeline_(open("/sys/kernel/debug/sync/sw_sync", O_RDWR | O_CLOEXEC)),
      syncobj_(client.CreateSyncobj()) {
  CreateFence created{1};
  Require(ioctl(timeline_.get(), kCreateFence, &created) == 0, "cannot make a fence");
  const FileDescriptor fence(created.fd);
  client.Must(drm_syncobj_handle{syncobj_.handle, DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
                                 fence.get()},
              DRM_REQUEST(SYNCOBJ_FD_TO_HANDLE));
}

void Gate::Open() const {
  uint32_t steps = 1;
  Require(ioctl(timeline_.get(), kAdvance, &steps) == 0, "cannot signal a fence");
}

}  // namespace rocket::selftest::rig
