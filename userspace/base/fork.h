// SPDX-License-Identifier: MIT
// A forked child has its parent's objects, but none of the threads that hold their locks, and it
// shares their open device and its buffers with the parent. So it must neither use nor close them.
#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <memory>

#include "userspace/base/error.h"

namespace rocket {

// This counts the forks between this process and the one that loaded the code. Unlike getpid(), it
// costs a run no system call.
inline int fork_depth = 0;
inline const int kCountsForks = pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });

// Owns a T for each process that asks for it. Any thread may use it.
template <typename T>
class PerProcess {
 public:
  // In a forked child, `renew` makes that child's T. It is given the inherited one, of which it may
  // read only what never changes.
  using Renew = std::function<std::unique_ptr<T>(const T& inherited)>;

  PerProcess(std::unique_ptr<T> first, Renew renew)
      : renew_(std::move(renew)), entry_(new Entry{fork_depth, std::move(first)}) {}
  // With this constructor, a child gets an error instead of a T. `what` names the T in it.
  PerProcess(std::unique_ptr<T> first, const char* what)
      : PerProcess(std::move(first), [what](const T&) -> std::unique_ptr<T> {
          Fail(ErrorKind::kInput, "this {} was made before fork(); make another in the child",
               what);
        }) {}
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Entry* entry = entry_; entry->owner == fork_depth) delete entry;
  }

  T& Get() const {
    Entry* entry = entry_;
    if (entry->owner == fork_depth) return *entry->value;
    auto own = std::make_unique<Entry>(Entry{fork_depth, renew_(*entry->value), entry});
    // If another thread was quicker, `entry` becomes that thread's.
    if (entry_.compare_exchange_strong(entry, own.get())) entry = own.release();
    return *entry->value;
  }

  // Returns the first process's T, of which a child may read only what never changes.
  const T& original() const { return original_; }

 private:
  struct Entry {
    int owner;  // This is the fork_depth of the process that made it.
    std::unique_ptr<T> value;
    // The parent's entry is never freed. This pointer keeps a leak checker from reporting it.
    const Entry* inherited = nullptr;
  };

  Renew renew_;
  mutable std::atomic<Entry*> entry_;
  const T& original_ = *entry_.load()->value;
};

}  // namespace rocket
