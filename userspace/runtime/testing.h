// SPDX-License-Identifier: MIT
#pragma once

#include <filesystem>

#include "userspace/base/testing.h"
#include "userspace/device/open.h"
#include "userspace/device/poisoned_device.h"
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

// Runs `program` on noise, in poisoned memory of the sim, and scores it against `graph`.
inline std::vector<LayerScore> ScoreOnSim(const Graph& graph, Program program, uint64_t seed = 1) {
  const auto sim = OpenDevice("sim");
  PoisonedDevice device(*sim, seed);
  Session session(device, std::move(program));
  return ScoreLayers(graph, session, {NoiseInputs(graph, seed)});
}

inline void ExpectWithinOne(const std::vector<LayerScore>& layers) {
  EXPECT_FALSE(layers.empty());
  for (const LayerScore& layer : layers) {
    EXPECT_TRUE(layer.score.passed()) << "operator " << layer.op << ": " << layer.score.Summary();
  }
}

}  // namespace rocket
