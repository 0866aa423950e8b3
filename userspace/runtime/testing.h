// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/base/testing.h"
#include "userspace/device/open.h"
#include "userspace/device/poisoned_device.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/accuracy.h"

namespace rocket {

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
