// SPDX-License-Identifier: MIT
#pragma once

#include <filesystem>

#include "userspace/base/testing.h"
#include "userspace/device/open.h"
#include "userspace/device/poisoned_device.h"
#include "userspace/ir/reference.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/accuracy.h"

namespace rocket {

// While it exists, the check on first use has an empty cache folder of its own.
struct TemporaryCache {
  TemporaryCache() {
    EXPECT_NE(mkdtemp(path.data()), nullptr);
    setenv("ROCKET_CACHE_DIR", path.c_str(), 1);
  }
  TemporaryCache(const TemporaryCache&) = delete;
  TemporaryCache& operator=(const TemporaryCache&) = delete;
  ~TemporaryCache() { std::filesystem::remove_all(path); }

  std::string path = testing::TempDir() + "/cache-XXXXXX";
};

inline std::unique_ptr<Device> OpenSimOf(const hw::Chip& chip) {
  return OpenDevice(fmt::format("sim:{}", chip.name));
}

// Runs `program` on noise, in poisoned memory of the sim, and scores it against `graph`.
inline std::vector<LayerScore> ScoreOnSim(const Graph& graph, Program program, uint64_t seed = 1) {
  const auto sim = OpenSimOf(*program.chip);
  PoisonedDevice device(*sim, seed);
  Session session(device, std::move(program));
  return ScoreLayers(graph, session, {NoiseInputs(graph, seed)});
}

inline std::vector<float> FloatsOf(ByteView bytes) {
  std::vector<float> values(bytes.size() / 4);
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

// Returns the largest error of the first output, as a share of its largest value.
inline double WorstShare(const Graph& graph, const std::vector<Bytes>& inputs, ByteView output) {
  const std::vector<ByteView> views(inputs.begin(), inputs.end());
  const std::vector<float> got = FloatsOf(output),
                           want = FloatsOf(RunGraph(graph, views, reference::Evaluate)[0]);
  double error = 0, peak = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    error = Maximum(error, std::abs(got.at(i) - want[i]));
    peak = Maximum(peak, std::abs(want[i]));
  }
  return error / peak;
}

inline void ExpectWithinOne(const std::vector<LayerScore>& layers) {
  EXPECT_FALSE(layers.empty());
  for (const LayerScore& layer : layers) {
    EXPECT_TRUE(layer.score.passed()) << "operator " << layer.op << ": " << layer.score.Summary();
  }
}

}  // namespace rocket
