// SPDX-License-Identifier: MIT
#include "userspace/api/ggml/host.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <utility>

#include "userspace/base/error.h"

namespace rocket::ggml {
namespace {

using Release = std::pair<int, int>;
constexpr Release kOldest{0, 11}, kNewest{1, 1};

class Symbols {
 public:
  // A search from the caller's own library also finds one that Python has loaded privately.
  explicit Symbols(const void* caller) {
    Dl_info library{};
    if (dladdr(caller, &library) != 0) handle_ = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }

  template <typename Function = void>
  Function* Find(const char* name) const {
    void* const address = dlsym(handle_, name);
    Require(address != nullptr,
            "the program does not export {}, so its ggml is too old, or is linked statically",
            name);
    return reinterpret_cast<Function*>(address);
  }
  template <typename Function>
  void Set(Function*& function, const char* name) const {
    function = Find<Function>(name);
  }

 private:
  void* handle_ = RTLD_DEFAULT;
};

// ggml changes its layouts between releases, and not always with its API's number. So this looks
// at where its own objects for the CPU have the members whose values are known.
template <Abi kAbi>
bool HasLayoutsOf(const Symbols& symbols) {
  auto* const type = symbols.Find<BufferType<kAbi>*()>("ggml_backend_cpu_buffer_type")();
  auto* const device = symbols.Find<Device*(int)>("ggml_backend_dev_by_type")(kCpuDevice);
  Require(device != nullptr, "ggml's backend for the CPU must be loaded before ours");
  auto* const registration =
      symbols.Find<Registration*(Device*)>("ggml_backend_dev_backend_reg")(device);
  if (registration->api_version != ApiVersionOf(kAbi) || device->registration != registration ||
      type->alignment == nullptr || type->is_host == nullptr) {
    return false;
  }
  auto* const buffer =
      symbols.Find<Buffer<kAbi>*(void*, size_t)>("ggml_backend_buft_alloc_buffer")(type, 64);
  Backend* const backend =
      symbols.Find<Backend*(Device*, const char*)>("ggml_backend_dev_init")(device, nullptr);
  const bool same = buffer != nullptr && buffer->type == type && buffer->size == 64 &&
                    backend != nullptr && backend->device == device;
  symbols.Find<void(void*)>("ggml_backend_buffer_free")(buffer);
  symbols.Find<void(Backend*)>("ggml_backend_free")(backend);
  return same;
}

Abi AbiOf(const Symbols& symbols) {
  const char* const version = symbols.Find<const char*()>("ggml_version")();
  Release release{-1, -1};
  // NOLINTNEXTLINE(cert-err34-c,bugprone-unchecked-*): a number that is not read is out of range.
  std::sscanf(version, "%4d.%4d", &release.first, &release.second);
  Require(release >= kOldest && release <= kNewest,
          "the program has ggml {}, and this backend knows {}.{} to {}.{}", version, kOldest.first,
          kOldest.second, kNewest.first, kNewest.second);
  // ggml keeps a record of this size before each tensor.
  constexpr size_t kObjectBytes = 32;
  if (symbols.Find<size_t()>("ggml_tensor_overhead")() == kObjectBytes + sizeof(Tensor)) {
    // The shortest layouts come first, so that nothing past the end of an object is read.
    if (HasLayoutsOf<Abi::k0_11>(symbols)) return Abi::k0_11;
    if (HasLayoutsOf<Abi::k0_27>(symbols)) return Abi::k0_27;
    if (release > Release{0, 27} && HasLayoutsOf<Abi::k1_1>(symbols)) return Abi::k1_1;
  }
  Fail(ErrorKind::kUnsupported, "the program's ggml {} has an ABI that this backend does not know",
       version);
}

}  // namespace

Host::Host(const void* caller) {
  const Symbols symbols(caller);
  abi = AbiOf(symbols);
  const auto name_of = symbols.Find<const char*(int)>("ggml_op_name");
  const auto number_of = [&](const char* name) {
    // Every known release has more operators than this, and has ours among the first.
    for (int op = 0; op < 64; ++op) {
      if (std::strcmp(name_of(op), name) == 0) return op;
    }
    Fail(ErrorKind::kUnsupported, "the program's ggml has no operator {}", name);
  };
  product = number_of("MUL_MAT");
  product_of_experts = number_of("MUL_MAT_ID");
  first_view = number_of("RESHAPE");
  last_view = number_of("TRANSPOSE");
  Require(last_view == first_view + 3, "the program's ggml has other views than are known");
  symbols.Set(traits_of, "ggml_get_type_traits");
  symbols.Set(quantise, "ggml_quantize_chunk");
  symbols.Set(node_count, "ggml_graph_n_nodes");
  symbols.Set(node, "ggml_graph_node");
  symbols.Set(is_host, "ggml_backend_buft_is_host");
  symbols.Set(make_buffer, "ggml_backend_buffer_init");
}

}  // namespace rocket::ggml
