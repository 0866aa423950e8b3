// SPDX-License-Identifier: MIT
#include "userspace/cpu/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>
#include <string_view>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket::cpu {
namespace {

// Waking a thread costs about as much as this, so no share is smaller.
constexpr double kLeastShareCycles = 40'000;
// There are more shares than threads, so that a slow core holds the fast ones up less.
constexpr size_t kSharesPerThread = 8;

std::atomic<int> thread_count = 0;

int DefaultThreadCount() {
  const char* const variable = std::getenv("ROCKET_CPU_THREADS");
  const std::string_view text = variable == nullptr ? "" : variable;
  if (text.empty()) {
    cpu_set_t allowed;
    const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
    return known ? std::clamp(CPU_COUNT(&allowed), 1, 4) : 1;
  }
  int count = 0;
  const char* const end = text.data() + text.size();
  Require(std::from_chars(text.data(), end, count).ptr == end && count >= 1 && count <= kMaxThreads,
          "ROCKET_CPU_THREADS is '{}', and must be 1 to {}", Printable(text), kMaxThreads);
  return count;
}

// Operators follow one another closely, so a thread looks for a moment before it goes to sleep.
void SpinUntil(auto ready) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!ready() && std::chrono::steady_clock::now() < limit) continue;
}

struct SharedWork {
  FunctionRef<Share> work;
  size_t count;
  size_t shares;
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error;

  void TakeShares() {
    try {
      for (size_t i = next++; i < shares && !failed; i = next++)
        work({i * count / shares, (i + 1) * count / shares});
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class ThreadPool {
 public:
  // Returns when all of the work is done. The caller does a part, or all of it if no helper comes.
  void Run(SharedWork& work, int helpers) {
    const bool shared = Offer(work, helpers);
    work.TakeShares();
    if (!shared) return;
    std::unique_lock lock(mutex_);
    places_ = 0;
    lock.unlock();
    SpinUntil([&] { return busy_ == 0; });
    lock.lock();
    finished_.wait(lock, [&] { return busy_ == 0; });
    work_ = nullptr;
  }

  // Ends the threads. Later callers work alone.
  void Stop() {
    {
      const std::lock_guard lock(mutex_);
      stopped_ = true;
    }
    offered_.notify_all();
    for (int i = 0; i < started_; ++i) pthread_join(threads_[i], nullptr);
  }

 private:
  bool Offer(SharedWork& work, int helpers) {
    const std::lock_guard lock(mutex_);
    if (work_ != nullptr || stopped_) return false;
    while (started_ < helpers && StartThread()) ++started_;
    work_ = &work;
    places_ = helpers;
    for (int i = 0; i < helpers; ++i) offered_.notify_one();
    return true;
  }

  // The thread blocks every signal, since those are for the application's own threads.
  bool StartThread() {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto serve = [](void* pool) -> void* {
      pthread_setname_np(pthread_self(), "rocket-cpu");
      static_cast<ThreadPool*>(pool)->Serve();
      return nullptr;
    };
    const bool started = pthread_create(&threads_[started_], nullptr, serve, this) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
  }

  void Serve() {
    for (;;) {
      SpinUntil([&] { return places_ > 0; });
      std::unique_lock lock(mutex_);
      offered_.wait(lock, [&] { return places_ > 0 || stopped_; });
      if (stopped_) return;
      --places_;
      ++busy_;
      SharedWork& work = *work_;
      lock.unlock();
      work.TakeShares();
      lock.lock();
      places_ = 0;
      if (--busy_ == 0) finished_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_, finished_;
  SharedWork* work_ = nullptr;
  // These two change only under the lock.
  std::atomic<int> places_ = 0;  // So many more helpers may join the work.
  std::atomic<int> busy_ = 0;    // So many have joined it, and are not done.
  bool stopped_ = false;
  int started_ = 0;
  std::array<pthread_t, kMaxThreads> threads_{};
};

// The threads end before the library is unloaded. The pool itself is never destroyed, because
// another thread may still run a model while the process exits. A forked child has none of the
// threads, and starts with a new pool.
class PoolOwner {
 public:
  PoolOwner() {
    Renew();
    pthread_atfork(nullptr, nullptr, Renew);
  }
  ~PoolOwner() { Get().Stop(); }

  static ThreadPool& Get() { return *std::launder(reinterpret_cast<ThreadPool*>(storage_)); }

 private:
  static void Renew() { new (storage_) ThreadPool; }

  alignas(ThreadPool) static inline std::byte storage_[sizeof(ThreadPool)];
};

const PoolOwner kPoolOwner;

}  // namespace

int ThreadCount() {
  if (thread_count == 0) thread_count = DefaultThreadCount();
  return thread_count;
}

void SetThreadCount(int count) {
  Require(count >= 0 && count <= kMaxThreads, "the CPU can use 1 to {} threads, not {}",
          kMaxThreads, count);
  thread_count = count;
}

void ParallelFor(size_t count, double cycles, FunctionRef<Share> work) {
  const size_t threads = ThreadCount();
  const size_t shares = std::min<double>(std::min(count, threads * kSharesPerThread),
                                         count * cycles / kLeastShareCycles);
  if (threads < 2 || shares < 2) return work({0, count});
  SharedWork shared{work, count, shares};
  PoolOwner::Get().Run(shared, std::min(threads, shares) - 1);
  if (shared.error) std::rethrow_exception(shared.error);
}

}  // namespace rocket::cpu
