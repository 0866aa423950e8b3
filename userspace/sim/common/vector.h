// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <cstdint>
#include <thread>
#include <vector>

// On x86-64, this gives a function a second copy for AVX2, which is chosen at run time. It is off
// under sanitizers, which start too late for that choice.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__SANITIZE_ADDRESS__)
#define ROCKET_WIDE __attribute__((target_clones("avx2", "default")))
#else
#define ROCKET_WIDE
#endif

namespace rocket::sim {

// Calls `work(first, end)` for parts of `count` items. It uses several threads if `macs`
// multiply-accumulates are worth starting them. `work` must not throw.
template <typename Work>
void InParallel(size_t count, size_t macs, Work work) {
  static const size_t cpus = std::clamp<size_t>(std::thread::hardware_concurrency(), 1, 8);
  const size_t parts = std::clamp<size_t>(macs >> 21, 1, std::min(cpus, count));
  std::vector<std::jthread> threads;
  for (size_t part = 1; part < parts; ++part)
    threads.emplace_back(work, part * count / parts, (part + 1) * count / parts);
  work(size_t{0}, count / parts);
}

}  // namespace rocket::sim
