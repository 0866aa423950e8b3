// SPDX-License-Identifier: MIT
// With this library in $LD_PRELOAD, a program that links libonnxruntime gets a copy of its table of
// functions, in which each new session has our provider. The provider must lie beside the library.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <span>
#include <tuple>
#include <utility>

#include "userspace/api/onnxruntime/ort_abi.h"

namespace rocket::ort {

extern "C" const ApiBase* OrtGetApiBase();

namespace {

// ONNX Runtime does not say how long its table is. It had about 400 entries in release 1.24.
constexpr size_t kTableEntries = 2048;
// One process may hold this many copies of ONNX Runtime. Any further ones are left as they are.
constexpr size_t kRuntimes = 4;

struct Runtime {
  const ApiBase* base;
  const Api* api;
  void* table[kTableEntries];
};

// While ONNX Runtime registers a library, it asks for its own table, so these two must differ.
std::mutex mutex, registering;
Runtime runtimes[kRuntimes];

// Tells whether `status` is a success. If not, it says what has failed.
bool Succeeds(const Api* api, Status* status, const char* consequence) {
  if (status == nullptr) return true;
  std::fprintf(stderr, "rocket: %s: %s\n", consequence, kGetErrorMessage.In(api)(status));
  kReleaseStatus.In(api)(status);
  return false;
}

const EpDevice* OurDevice(const Api* api, const Env* env) {
  const EpDevice* const* devices = nullptr;
  size_t count = 0;
  if (!Succeeds(api, kGetEpDevices.In(api)(env, &devices, &count), "no devices are listed"))
    return nullptr;
  for (const EpDevice* device : std::span(devices, count)) {
    if (std::strcmp(kEpDeviceEpName.In(api)(device), kProviderName) == 0) return device;
  }
  return nullptr;
}

// A program may end its environment and make another, so each session looks for the provider anew.
const EpDevice* RegisteredDevice(const Api* api, Env* env) {
  const std::lock_guard lock(registering);
  if (const EpDevice* device = OurDevice(api, env)) return device;
  Dl_info self{};
  dladdr(&mutex, &self);
  const char* const slash = std::strrchr(self.dli_fname, '/');
  const int folder = slash == nullptr ? 0 : slash + 1 - self.dli_fname;
  char path[PATH_MAX];
  std::snprintf(path, sizeof(path), "%.*slibonnxruntime_providers_rocket.so", folder,
                self.dli_fname);
  Succeeds(api, kRegisterExecutionProviderLibrary.In(api)(env, "rocket-preload", path),
           "the provider is not loaded");
  return OurDevice(api, env);
}

// Calls `create` with options that name our provider. If that fails, as it does for a program that
// saves the optimised model, the session is made as the program has asked for it.
template <typename Create>
Status* WithProvider(const Api* api, Env* env, const SessionOptions* given, Create create) {
  constexpr char kUnchanged[] = "a session goes without the NPU";
  const EpDevice* const device = env == nullptr ? nullptr : RegisteredDevice(api, env);
  SessionOptions* options = nullptr;
  const bool made = device != nullptr &&
                    Succeeds(api,
                             given != nullptr ? kCloneSessionOptions.In(api)(given, &options)
                                              : kCreateSessionOptions.In(api)(&options),
                             kUnchanged) &&
                    Succeeds(api,
                             kSessionOptionsAppendExecutionProviderV2.In(api)(
                                 options, env, &device, 1, nullptr, nullptr, 0),
                             kUnchanged) &&
                    Succeeds(api, create(options), kUnchanged);
  if (options != nullptr) kReleaseSessionOptions.In(api)(options);
  return made ? nullptr : create(given);
}

// Stands in for one of the functions that make a session. Each takes the options among the rest.
template <size_t kRuntime, size_t kSlot, typename... Rest>
Status* CreateSession(Env* env, Rest... rest) {
  const Api* const api = runtimes[kRuntime].api;
  return WithProvider(api, env, std::get<const SessionOptions*>(std::tuple(rest...)),
                      [&](const SessionOptions* options) {
                        std::tuple arguments(env, rest...);
                        std::get<const SessionOptions*>(arguments) = options;
                        return std::apply(Entry<Api, kSlot, Status*(Env*, Rest...)>().In(api),
                                          arguments);
                      });
}

template <size_t kRuntime, size_t kSlot, typename... Rest>
void Replace(Entry<Api, kSlot, Status*(Env*, Rest...)> /*entry*/) {
  runtimes[kRuntime].table[kSlot] =
      reinterpret_cast<void*>(CreateSession<kRuntime, kSlot, Rest...>);
}

// Returns how many bytes lie between `start` and the end of its library's segment.
size_t BytesFrom(const void* start) {
  std::pair<uintptr_t, size_t> search(reinterpret_cast<uintptr_t>(start), 0);
  const auto look = [](dl_phdr_info* library, size_t, void* data) {
    auto& [address, bytes] = *static_cast<decltype(search)*>(data);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const uintptr_t offset = address - (library->dlpi_addr + segment.p_vaddr);
      if (segment.p_type == PT_LOAD && offset < segment.p_memsz) bytes = segment.p_memsz - offset;
    }
    return static_cast<int>(bytes > 0);
  };
  dl_iterate_phdr(look, &search);
  return search.second;
}

template <size_t kRuntime>
const Api* GetApi(uint32_t version) {
  const std::lock_guard lock(mutex);
  Runtime& runtime = runtimes[kRuntime];
  const Api* const api = runtime.base->get_api(version);
  if (api == nullptr || BytesFrom(api) == 0) return api;
  if (std::exchange(runtime.api, api) != api) {
    std::memcpy(static_cast<void*>(runtime.table), api,
                std::min(sizeof(runtime.table), BytesFrom(api)));
    Replace<kRuntime>(kCreateSession);
    Replace<kRuntime>(kCreateSessionFromArray);
    Replace<kRuntime>(kCreateSessionWithPrepackedWeightsContainer);
    Replace<kRuntime>(kCreateSessionFromArrayWithPrepackedWeightsContainer);
  }
  return reinterpret_cast<const Api*>(runtime.table);
}

const ApiBase* Hooked(const ApiBase* real) {
  static ApiBase bases[kRuntimes] = {{GetApi<0>}, {GetApi<1>}, {GetApi<2>}, {GetApi<3>}};
  const std::lock_guard lock(mutex);
  for (size_t i = 0; i < kRuntimes; ++i) {
    if (runtimes[i].base != nullptr && runtimes[i].base != real) continue;
    const bool is_new = std::exchange(runtimes[i].base, real) == nullptr;
    bases[i].get_version_string = real->get_version_string;
    if (VersionOf(*real) >= static_cast<int>(kApiVersion)) return &bases[i];
    if (is_new) {
      std::fprintf(stderr,
                   "rocket: ONNX Runtime %s loads no provider; the NPU needs 1.23 or later\n",
                   real->get_version_string());
    }
    break;
  }
  return real;
}

// Returns the real function if `library`, or one that it needs, has it.
void* FunctionIn(const char* library) {
  void* const handle = library == nullptr ? nullptr : dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* const function = dlsym(handle, "OrtGetApiBase");
  // The handle of a library that has it stays open, since the copied table points into it.
  if (function != nullptr && function != reinterpret_cast<void*>(OrtGetApiBase)) return function;
  dlclose(handle);
  return nullptr;
}

// Python loads its modules with their libraries out of the global scope, so RTLD_NEXT may miss it.
void* RealFunction(const void* caller) {
  Dl_info info{};
  void* function = dladdr(caller, &info) != 0 ? FunctionIn(info.dli_fname) : nullptr;
  if (function == nullptr) function = dlsym(RTLD_NEXT, "OrtGetApiBase");
  // A caller that has jumped here has left another's return address.
  const char* runtime = nullptr;
  const auto look = [](dl_phdr_info* library, size_t, void* found) {
    const bool is_runtime = std::strstr(library->dlpi_name, "libonnxruntime") != nullptr &&
                            std::strstr(library->dlpi_name, "libonnxruntime_") == nullptr;
    if (is_runtime) *static_cast<const char**>(found) = library->dlpi_name;
    return static_cast<int>(is_runtime);
  };
  if (function == nullptr && dl_iterate_phdr(look, static_cast<void*>(&runtime)) != 0)
    function = FunctionIn(runtime);
  return function;
}

}  // namespace

extern "C" const ApiBase* OrtGetApiBase() {
  const auto real =
      reinterpret_cast<const ApiBase* (*)()>(RealFunction(__builtin_return_address(0)));
  return real == nullptr ? nullptr : Hooked(real());
}

}  // namespace rocket::ort
