// SPDX-License-Identifier: MIT
// Random ioctl calls. Each starts from good arguments, so that most get past the first checks.

#include <cerrno>
#include <map>

#include "tools/machine/rig/rig.h"
#include "userspace/base/random.h"

namespace rocket::selftest::rig {
namespace {

struct Outcomes {
  int succeeded = 0;
  int failed = 0;
};

class Fuzzer {
 public:
  Fuzzer(Context& context, Random& random, std::map<std::string, Outcomes>& outcomes)
      : context_(context), random_(random), outcomes_(outcomes) {}

  void Call() {
    const uint32_t handle = random_.Between(0, 24);
    const std::function<void()> calls[] = {
        [&] { CreateBo(); }, [&] { Submit(); }, [&] { Try(drm_rocket_prep_bo{handle}); },
        [&] { Try(drm_rocket_fini_bo{handle}); },
        [&] { Try(drm_rocket_get_param{DRM_ROCKET_PARAM_FEATURES + handle % 5}); },
        [&] { Try(drm_rocket_query_bo{handle}); }, [&] { SyncBo(handle); },
        [&] { Try(drm_rocket_report_job{handle * 9}); },
        [&] { Try(drm_rocket_wait_job{handle * 9}); }, [&] { Run(); },
        [&] { Try(raw_.ForQueue()); }, [&] { CreateCmdbuf(); },
        [&] { Try(drm_rocket_destroy_cmdbuf{handle + 8}); },
        // Avoid the job's own handles, or nearly every job would end in a reset.
        [&] { Exact(DRM_REQUEST(GEM_CLOSE), drm_gem_close{handle + 8}); }, [&] { Share(handle); },
        [&] { AnyNumber(); }};
    calls[random_.Next() % std::size(calls)]();
  }

 private:
  uint32_t OddValue(uint32_t was) {
    constexpr uint32_t kEdges[] = {0,          1,     2,          3,          4,         7,
                                   8,          16,    40,         48,         4096,      4097,
                                   UINT16_MAX, 65536, 0x7fffffff, 0x80000000, UINT32_MAX};
    const int way = random_.Between(0, 3);
    if (way == 0) return was ^ 1u << random_.Between(0, 31);
    return way == 1 ? random_.Next() : kEdges[random_.Next() % std::size(kEdges)];
  }

  template <typename Struct>
  Struct Spoiled(Struct value, int most) {
    const ByteSpan bytes(reinterpret_cast<uint8_t*>(&value), sizeof(value));
    for (int changes = random_.Between(0, most); changes > 0; --changes) {
      const size_t at = random_.Next() % (sizeof(value) / 4) * 4;
      Store(bytes, at, OddValue(Load<uint32_t>(bytes, at)));
    }
    return value;
  }

  void Exact(Request request, auto args) {
    Count(request.name, client_.Call(request.number, &args));
  }

  // Makes the call, now and then with another size than the struct's.
  template <typename Args>
  void Try(const Args& good) {
    WithTail<Args> args{Spoiled(good, 2), random_.Next() & 1};
    const size_t size =
        random_.Between(0, 9) == 0 ? random_.Between(0, sizeof(args)) : sizeof(Args);
    Exact({RequestFor(good).Resized(size), RequestFor(good).name}, args);
  }

  void Count(const char* name, int error) {
    constexpr int kStated[] = {0,     EINVAL,    EFAULT,   ENOENT, ENXIO, E2BIG,
                               EBUSY, ETIMEDOUT, EALREADY, ENOSPC, EBADF};
    context_.Check(std::count(std::begin(kStated), std::end(kStated), error) == 1, "{}: {}", name,
                   std::strerror(error));
    ++(error == 0 ? outcomes_[name].succeeded : outcomes_[name].failed);
  }

  // The buffer is small or too large to map, since one in between would only fill the memory.
  void CreateBo() {
    drm_rocket_create_bo args = Spoiled(drm_rocket_create_bo{5000}, 2);
    if (args.size < 0xffffc000) args.size %= 1 << 17;
    Exact(RequestFor(args), args);
  }

  void Submit() {
    const drm_rocket_job jobs[] = {raw_.ForSubmit(), Spoiled(raw_.ForSubmit(), 2)};
    Try(drm_rocket_submit{AddressOf(jobs), 2, sizeof(jobs[0])});
  }

  void SyncBo(uint32_t handle) {
    const drm_rocket_range ranges[] = {Spoiled(drm_rocket_range{0, 100}, 1),
                                       Spoiled(drm_rocket_range{4000, 96}, 1)};
    Try(drm_rocket_sync_bo{AddressOf(ranges), 2, sizeof(ranges[0]), handle, 1 + handle % 2});
  }

  void Run() {
    const drm_rocket_syncobj sync = Spoiled(syncobj_, 1);
    drm_rocket_run_cmdbuf job = run_;
    job.queue = random_.Between(0, DRM_ROCKET_MAX_QUEUES - 1);
    job.in_syncobjs = job.out_syncobjs = AddressOf(&sync);
    job.in_syncobj_count = random_.Flip();
    job.out_syncobj_count = random_.Flip();
    Try(job);
  }

  void CreateCmdbuf() {
    std::vector<uint64_t> words = words_;
    uint64_t& word = words[random_.Next() % words.size()];
    word = Spoiled(word, 2);
    scratch_->CopyIn(ToBytes(words));
    const drm_rocket_task task{scratch_->address(), static_cast<uint32_t>(words.size())};
    const drm_rocket_task tasks[] = {Spoiled(task, 1), task};
    Try(drm_rocket_create_cmdbuf{AddressOf(tasks), 2, sizeof(task), random_.Flip()});
  }

  // Imports the buffer into this file, or into another that outlives it.
  void Share(uint32_t handle) {
    drm_prime_handle args{handle};
    const int error = client_.Call(DRM_IOCTL_PRIME_HANDLE_TO_FD, &args);
    Count("PRIME_HANDLE_TO_FD", error);
    if (error != 0) return;
    const FileDescriptor dma_buf(args.fd);
    const Client& importer = random_.Flip() ? client_ : other_;
    const uint32_t imported = importer.Import(dma_buf).handle;
    if (&importer == &other_ && random_.Flip()) other_.Close(imported);
  }

  // Calls any ioctl number of the driver's range but CREATE_BO's, with noise as its arguments.
  void AnyNumber() {
    Bytes noise = random_.Noise(128);
    const int number = DRM_COMMAND_BASE + random_.Between(1, 0x5f);
    const int error = client_.Call(
        _IOC(random_.Between(0, 3), DRM_IOCTL_BASE, number, random_.Between(0, 128)), noise.data());
    Count("any number", error);
  }

  Context& context_;
  Random& random_;
  std::map<std::string, Outcomes>& outcomes_;
  const Client other_{context_};
  const Client client_{context_};
  RawJob raw_{client_, {.convolutions = 1}};
  const drm_rocket_run_cmdbuf run_ = raw_.ForRun();
  const std::vector<uint64_t> words_ = raw_.Words(0);
  const std::unique_ptr<Buffer> scratch_ = client_.device().CreateBuffer(4096);
  const drm_rocket_syncobj syncobj_ = client_.CreateSyncobj();
};

}  // namespace

void Fuzz(Context& context, int calls, uint64_t seed) {
  constexpr int kCallsPerFile = 1000;
  Random random(seed);
  std::map<std::string, Outcomes> outcomes;
  for (int left = calls; left > 0 && !context.failed(); left -= kCallsPerFile) {
    Fuzzer fuzzer(context, random, outcomes);
    for (int i = 0; i < std::min(left, kCallsPerFile); ++i) fuzzer.Call();
  }
  for (const auto& [name, count] : outcomes) {
    context.Note(fmt::format("{}: {} succeeded, {} failed", name, count.succeeded, count.failed));
    context.Check(count.failed > 0 && (count.succeeded > 0 || name == "any number"),
                  "invalid case: too few calls");
  }
  ExpectHealthy(Client(context));
}

}  // namespace rocket::selftest::rig
