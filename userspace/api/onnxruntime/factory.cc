// SPDX-License-Identifier: MIT
// The entry points of the plug-in, and the device that it offers.
#include <cstdio>

#include "userspace/api/onnxruntime/provider.h"
#include "userspace/base/version.h"
#include "userspace/device/open.h"

namespace rocket::ort {
namespace {

constexpr uint32_t kRockchipPciId = 0x1d87;

class Factory : public EpFactory {
 public:
  explicit Factory(const Host& host) : host_(host) {
    get_name = [](const EpFactory*) -> const char* { return kProviderName; };
    get_vendor = [](const EpFactory*) -> const char* { return "rocket"; };
    get_vendor_id = [](const EpFactory*) { return kRockchipPciId; };
    get_version = [](const EpFactory*) -> const char* { return kVersion; };
    get_supported_devices = [](EpFactory* factory, const HardwareDevice* const* devices,
                               size_t count, EpDevice** offered, size_t most, size_t* offers) {
      auto& self = *static_cast<Factory*>(factory);
      return self.host_.Guard([&] { *offers = most > 0 && self.Offer({devices, count}, offered); });
    };
    create_ep = [](EpFactory* factory, const HardwareDevice* const*, const KeyValuePairs* const*,
                   size_t, const SessionOptions* options, const Logger*, Ep** made) {
      const Host& own = static_cast<Factory*>(factory)->host_;
      return own.Guard([&] { *made = new Provider(own, options); });
    };
    release_ep = [](EpFactory*, Ep* ep) { delete static_cast<Provider*>(ep); };
    // Layouts are converted anyway, so the host's own memory serves as well as any.
    create_allocator = [](EpFactory*, const void*, const KeyValuePairs*, void** made) -> Status* {
      *made = nullptr;
      return nullptr;
    };
    release_allocator = [](EpFactory*, void*) {};
    create_data_transfer = [](EpFactory*, void** made) -> Status* {
      *made = nullptr;
      return nullptr;
    };
    is_stream_aware = [](const EpFactory*) { return false; };
  }
  Factory(const Factory&) = delete;
  Factory& operator=(const Factory&) = delete;
  ~Factory() {
    if (npu_ != nullptr) host_.Call(kReleaseHardwareDevice, npu_);
  }

 private:
  // Tells whether there is a device to offer.
  bool Offer(std::span<const HardwareDevice* const> found, EpDevice** offered) {
    try {
      OpenDevice("");
    } catch (const Error& error) {
      std::fprintf(stderr, "rocket: ONNX Runtime gets no device: %s\n", error.what());
      return false;
    }
    // ONNX Runtime finds only the CPU and PCI devices. Version 23 cannot be told of another.
    if (host_.version() >= 24 && npu_ == nullptr) {
      host_.Call(kCreateHardwareDevice, DeviceType::kNpu, kRockchipPciId, 0, "Rockchip", nullptr,
                 &npu_);
    }
    const HardwareDevice* device = npu_;
    for (const HardwareDevice* one : found) {
      if (device == nullptr && host_.Call(kHardwareDeviceType, one) == DeviceType::kCpu)
        device = one;
    }
    if (device != nullptr) host_.Call(kCreateEpDevice, this, device, nullptr, nullptr, offered);
    return device != nullptr;
  }

  Host host_;
  HardwareDevice* npu_ = nullptr;
};

}  // namespace

extern "C" Status* CreateEpFactories(const char* /*name*/, const ApiBase* base,
                                     const Logger* /*logger*/, EpFactory** factories, size_t most,
                                     size_t* count) noexcept {
  const int version = VersionOf(*base);
  const bool recent = version >= static_cast<int>(kApiVersion);
  const Host host(base->get_api(recent ? kApiVersion : 1), version);
  return host.Guard([&] {
    Require(recent, "the provider needs ONNX Runtime 1.23 or later, not {}",
            base->get_version_string());
    Require(most > 0, "ONNX Runtime has no room for the provider");
    factories[0] = std::make_unique<Factory>(host).release();
    *count = 1;
  });
}

extern "C" Status* ReleaseEpFactory(EpFactory* factory) noexcept {
  delete static_cast<Factory*>(factory);
  return nullptr;
}

}  // namespace rocket::ort
