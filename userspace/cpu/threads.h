// SPDX-License-Identifier: MIT
// The threads that large operators are split over.
#pragma once

#include <cstddef>

#include "userspace/base/function_ref.h"

namespace rocket::cpu {

inline constexpr int kMaxThreads = 64;

// Returns how many threads may work on one operator, the caller's included. Unless it has been set,
// that is $ROCKET_CPU_THREADS, or else the CPUs that the process may use, up to four.
int ThreadCount();
// With 0, the default applies again.
void SetThreadCount(int count);

// The items from `first` to before `end`.
struct Share {
  size_t first;
  size_t end;
};

// Calls `work` for shares that together hold `count` items, on several threads if that pays. One
// item takes roughly `cycles`. An item's result must not depend on which share it is in.
//
// Any thread may call it. While the pool serves one caller, the others work alone. An exception
// from `work` reaches the caller.
void ParallelFor(size_t count, double cycles, FunctionRef<Share> work);

}  // namespace rocket::cpu
