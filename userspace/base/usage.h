// SPDX-License-Identifier: MIT
// The counters that `rocket exec` shares with every process under it.
#pragma once

#include <atomic>
#include <cstdint>

namespace rocket {

// This variable has the path of a file that holds one Usage.
inline constexpr char kUsageVariable[] = "ROCKET_USAGE_FILE";

struct Usage {
  std::atomic<uint64_t> sessions;  // These are ONNX Runtime's.
  std::atomic<uint64_t> contexts;  // These are the vendor's API's.
  std::atomic<uint64_t> nodes, nodes_taken;
  std::atomic<uint64_t> layers_left;  // These convolutions and products stay with the host program.
  std::atomic<uint64_t> runs, failed_runs;
  std::atomic<uint64_t> runs_left;           // The host program has done these of the runs for us.
  std::atomic<uint64_t> npu_macs, cpu_macs;  // The runs have done these multiply-accumulates.
  // The rest are ggml's. A matrix of weights that we leave to the host program counts once.
  std::atomic<uint64_t> ggml_hosts, ggml_refused;
  std::atomic<uint64_t> matrices, matrices_left, packed_bytes, device_bytes;
  std::atomic<uint64_t> products, submits;
};

// Maps the counters in a file, for the rest of the process. Returns null if it is no such file.
Usage* MapUsage(const char* path);

// Returns null unless the process runs under `rocket exec`.
Usage* SharedUsage();

}  // namespace rocket
