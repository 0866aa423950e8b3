// SPDX-License-Identifier: MIT
// The C API's devices and matrix products.
#include <mutex>

#include "userspace/api/c/c_api.h"
#include "userspace/device/open.h"
#include "userspace/runtime/matmul_engine.h"

struct rocket_matmul {
  struct State {
    rocket::MatmulEngine engine;
    std::mutex mutex;
  };

  rocket_device on;
  rocket::PerProcess<State> state;
};

namespace {

using rocket::Require;
using rocket::c_api::Choice;
using rocket::c_api::Create;
using rocket::c_api::Guard;

int Size(size_t value, const char* name) {
  Require(value <= 1 << 30, "{} is {}, which is past the limit of {}", name, value, 1 << 30);
  return static_cast<int>(value);
}

template <typename In, typename Out>
rocket_status Run(rocket_matmul* matmul, size_t rows, const In* input, Out* output) {
  return Guard([&] {
    Require(matmul != nullptr, "the matmul is NULL");
    Require(rows == 0 || (input != nullptr && output != nullptr),
            "the input or the output is NULL");
    auto& [engine, mutex] = matmul->state.Get();
    const rocket::MatmulShape& shape = engine.layout().shape;
    const size_t all = size_t{1} * Size(rows, "rows") * shape.batch;
    const std::lock_guard lock(mutex);
    engine.Run(rows, std::span(input, all * shape.depth), std::span(output, all * shape.columns));
  });
}

}  // namespace

rocket_status rocket_device_open(const char* name, rocket_device** device) {
  return Create("device", device, [&] {
    return new rocket_device{
        rocket::InheritedDevice(rocket::OpenDevice(name == nullptr ? "" : name))};
  });
}

void rocket_device_close(rocket_device* device) { delete device; }

rocket_status rocket_device_sync_counters(const rocket_device* device, rocket_sync_counters* to_cpu,
                                          rocket_sync_counters* to_npu) {
  return Guard([&] {
    Require(device != nullptr, "the device is NULL");
    const auto give = [&](rocket::Syncing::Direction way, rocket_sync_counters* place) {
      const rocket::SyncCounters counters = device->device.Get().syncing().counters(way);
      if (place != nullptr) *place = {counters.calls, counters.bytes, counters.nanoseconds};
    };
    give(rocket::Syncing::kToHost, to_cpu);
    give(rocket::Syncing::kToDevice, to_npu);
  });
}

rocket_status rocket_device_set_whole_sync(rocket_device* device, int whole) {
  return Guard([&] {
    Require(device != nullptr, "the device is NULL");
    device->device.Get().syncing().whole = whole != 0;
  });
}

rocket_status rocket_matmul_create(rocket_device* device, const rocket_matmul_options* options,
                                   int core, rocket_matmul** matmul) {
  return Create("matmul", matmul, [&] {
    Require(device != nullptr && options != nullptr, "the device or the options are NULL");
    const rocket_matmul_options all = rocket::c_api::Complete(*options);
    const auto precision = static_cast<rocket::Precision>(Choice(all.precision, 3, "precision"));
    const rocket::MatmulShape shape{std::max(Size(all.batch, "the batch"), 1),
                                    Size(all.max_rows, "max_rows"), Size(all.k, "k"),
                                    Size(all.n, "n")};
    std::unique_ptr<rocket_matmul::State> state(
        new rocket_matmul::State{{device->device.Get(), precision, shape,
                                  Size(all.group, "the group"), rocket::c_api::CoreOf(core)}});
    return new rocket_matmul{*device, {std::move(state), "matmul"}};
  });
}

void rocket_matmul_close(rocket_matmul* matmul) { delete matmul; }

rocket_status rocket_matmul_set_weights(rocket_matmul* matmul, const rocket_weights* weights) {
  return Guard([&] {
    Require(matmul != nullptr && weights != nullptr, "the matmul or the weights are NULL");
    const rocket_weights all = rocket::c_api::Complete(*weights);
    Require(all.data != nullptr && (all.scale_count == 0) == (all.scales == nullptr),
            "the data is NULL, or the scales and their count disagree");
    auto& [engine, mutex] = matmul->state.Get();
    const std::lock_guard lock(mutex);
    engine.SetWeights(static_cast<rocket::DataType>(Choice(all.type, 5, "type")),
                      {static_cast<const uint8_t*>(all.data), all.bytes}, all.transposed != 0,
                      {all.scales, all.scale_count});
  });
}

rocket_status rocket_matmul_run(rocket_matmul* matmul, size_t rows, const float* input,
                                float* output) {
  return Run(matmul, rows, input, output);
}

rocket_status rocket_matmul_run_int8(rocket_matmul* matmul, size_t rows, const int8_t* input,
                                     int32_t* output) {
  return Run(matmul, rows, input, output);
}
