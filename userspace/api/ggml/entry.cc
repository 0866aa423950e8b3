// SPDX-License-Identifier: MIT
// The tables of functions that make us a backend of ggml, for each of its ABIs.
#include <cstdlib>

#include "userspace/api/ggml/stream.h"
#include "userspace/base/usage.h"

namespace rocket::ggml {
namespace {

constexpr char kName[] = "ROCKET";
constexpr uint8_t kGuid[16] = {0x7b, 0x1e, 0x52, 0xc4, 0x90, 0x3d, 0x4a, 0x6f,
                               0xa8, 0x15, 0xe2, 0x37, 0x6c, 0xd9, 0x04, 0xb1};

// Returns what `body` does, or tells the user why it has failed.
template <typename Result, typename Body>
Result Guarded(Result failure, Body body) {
  try {
    return body();
  } catch (const std::exception& error) {
    Tell(error.what());
    return failure;
  }
}

// ggml gives these calls no way to fail, and to go on would give wrong results.
template <typename Body>
void Essential(Body body) {
  if (!Guarded(false, [&] { return body(), true; })) std::abort();
}

template <Abi kAbi>
class Tables {
 public:
  // The tables and the Npu last as long as the process, as ggml expects.
  static Registration* Register(const Host& host) {
    npu_ = new Npu(host);
    description_ =
        new std::string(fmt::format("{} NPU{}", npu_->engine.device().info().soc,
                                    npu_->engine.device().info().is_sim ? ", simulated" : ""));
    registration_ = {.api_version = ApiVersionOf(kAbi),
                     .name = Name<Registration>,
                     .device_count = [](Registration*) { return size_t{1}; },
                     .device = [](Registration*, size_t) { return &device_; }};
    device_ = {.name = Name<Device>,
               .description = [](Device*) { return description_->c_str(); },
               .memory = [](Device*, size_t* free, size_t* total) { *free = *total = 0; },
               .type = [](Device*) { return kAcceleratorDevice; },
               .properties = Describe,
               .start = Start,
               .buffer_type = [](Device*) -> void* { return &type_; },
               .supports =
                   [](Device*, const Tensor* node) {
                     return Guarded(false, [&] { return Supports(*node); });
                   },
               .supports_buffers =
                   [](Device*, void* type) { return type == &type_ || npu_->host.is_host(type); },
               .registration = &registration_};
    // If it counted as the host's memory, a backend for BLAS would take the prompts' products.
    type_ = {.name = Name<void>,
             .allocate = Allocate,
             .alignment = [](void*) { return size_t{64}; },
             .is_host = [](void*) { return false; },
             .device = &device_};
    return &registration_;
  }

 private:
  template <typename Object>
  static const char* Name(Object* /*object*/) {
    return kName;
  }

  static void Describe(Device* /*device*/, DeviceProperties* properties) {
    *properties = {.name = kName,
                   .description = description_->c_str(),
                   .type = kAcceleratorDevice,
                   .maps_files = true};
  }

  static Buffer<kAbi>& BufferOf(void* buffer) { return *static_cast<Buffer<kAbi>*>(buffer); }
  static Storage& StorageOf(void* buffer) {
    Require(buffer != nullptr && BufferOf(buffer).type == &type_,
            "some weights are not in a buffer of {}", kName);
    return *static_cast<Storage*>(BufferOf(buffer).context);
  }

  static void* Allocate(void* /*type*/, size_t size) {
    constexpr BufferCalls<kAbi> kCalls{
        .free = [](void* buffer) { delete &StorageOf(buffer); },
        .base = [](void* buffer) -> void* { return StorageOf(buffer).base(); },
        .fill =
            [](void* buffer, Tensor* tensor, uint8_t value, size_t offset, size_t count) {
              Essential([&] { StorageOf(buffer).Fill(tensor->data + offset, count, value); });
            },
        .set =
            [](void* buffer, Tensor* tensor, const void* data, size_t offset, size_t count) {
              Essential([&] {
                StorageOf(buffer).Write(*tensor, offset, {static_cast<const uint8_t*>(data), count},
                                        BufferOf(buffer).usage == kWeightsUsage);
              });
            },
        .get =
            [](void* buffer, const Tensor* tensor, void* data, size_t offset, size_t count) {
              Essential([&] {
                StorageOf(buffer).Read(tensor->data + offset, {static_cast<uint8_t*>(data), count});
              });
            },
        .clear =
            [](void* buffer, uint8_t value) {
              Essential([&] {
                StorageOf(buffer).Fill(StorageOf(buffer).base(), BufferOf(buffer).size, value);
              });
            }};
    using Maker = void*(void* type, BufferCalls<kAbi> calls, void* context, size_t size);
    return Guarded<void*>(nullptr, [&] {
      return reinterpret_cast<Maker*>(npu_->host.make_buffer)(&type_, kCalls,
                                                              new Storage(*npu_, size), size);
    });
  }

  static bool Supports(const Tensor& node) {
    const Host& host = npu_->host;
    if (host.IsIdle(node)) return true;
    if (node.op != host.product && node.op != host.product_of_experts) return false;
    const Tensor& weights = *node.sources[0];
    if (weights.buffer == nullptr || BufferOf(weights.buffer).type != &type_) return false;
    // A loader asks with an empty buffer, before it decides where the weights go.
    const bool loading = BufferOf(weights.buffer).size == 0;
    const bool fits = node.op == host.product && Npu::CanPack(weights) &&
                      node.sources[2] == nullptr &&
                      (node.sources[1]->type == kFloat32 || node.sources[1]->type == kFloat16);
    if (!loading) return fits && BufferOf(weights.buffer).usage == kWeightsUsage;
    const std::lock_guard lock(npu_->mutex);
    if (fits && npu_->Admit(weights)) return true;
    npu_->Leave(weights);
    return false;
  }

  static Backend* Start(Device* /*device*/, const char* /*parameters*/) {
    return Guarded<Backend*>(nullptr, [] {
      return new Backend{.guid = &kGuid,
                         .name = Name<Backend>,
                         .free =
                             [](Backend* backend) {
                               delete static_cast<Stream*>(backend->context);
                               delete backend;
                             },
                         .compute = Compute,
                         .device = &device_,
                         .context = new Stream(*npu_, StorageOf)};
    });
  }

  static int Compute(Backend* backend, void* graph) {
    const int status = Guarded(kFailed, [&] {
      static_cast<Stream*>(backend->context)->Compute(graph);
      return kSuccess;
    });
    if (status != kSuccess && SharedUsage() != nullptr) ++SharedUsage()->failed_runs;
    return status;
  }

  static inline Npu* npu_;
  static inline const std::string* description_;
  static inline Registration registration_;
  static inline Device device_;
  static inline BufferType<kAbi> type_;
};

Registration* Register(const void* caller) {
  Usage* const usage = SharedUsage();
  try {
    static const Host host(caller);
    Registration* const registration = host.abi == Abi::k0_11   ? Tables<Abi::k0_11>::Register(host)
                                       : host.abi == Abi::k0_27 ? Tables<Abi::k0_27>::Register(host)
                                                                : Tables<Abi::k1_1>::Register(host);
    if (usage != nullptr) ++usage->ggml_hosts;
    return registration;
  } catch (const std::exception& error) {
    Tell(fmt::format("ggml runs without the NPU: {}", error.what()));
    if (usage != nullptr) ++usage->ggml_refused;
    return nullptr;
  }
}

}  // namespace
}  // namespace rocket::ggml

// Programs may load their backends several times, and ggml then knows us by this address.
extern "C" void* ggml_backend_init() {
  static void* const registration = rocket::ggml::Register(__builtin_return_address(0));
  return registration;
}
