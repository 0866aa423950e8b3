// SPDX-License-Identifier: MIT
// Tests of the driver that need the test machine: its model, its debug options, or root.
#pragma once

#include "selftests/driver/raw_job.h"

namespace rocket::rig {

using selftest::AddressOf;
using selftest::Cases;
using selftest::Client;
using selftest::Context;
using selftest::CoreCounter;
using selftest::RawJob;

inline constexpr uint32_t kUnmapped = 0x80000000;
inline constexpr uint32_t kDone = DRM_ROCKET_JOB_STATUS_DONE;

// Opens the node on any SoC, since the test machine's RK3588 runs the RK3576's programs.
std::unique_ptr<Device> OpenNode();

// Changes the sim's settings.
void Set(const std::string& settings);

// Changes a setting for as long as this object lives.
class Setting {
 public:
  Setting(const std::string& name, const std::string& value, const std::string& afterwards = "0")
      : undo_(name + "=" + afterwards) {
    Set(name + "=" + value);
  }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting();

 private:
  std::string undo_;
};

// Returns 0 or the error.
int WriteText(const std::string& path, const std::string& text);

// A fence from outside the driver, which signals when it is opened.
class Gate {
 public:
  explicit Gate(const Client& client);

  uint32_t syncobj() const { return syncobj_.handle; }
  // Makes the job wait for it.
  void Hold(drm_rocket_run_cmdbuf& job) const;
  void Open() const;

 private:
  FileDescriptor timeline_;
  drm_rocket_syncobj syncobj_;
};

// Registers `words` from the start of `buffer`, and forgets them again. `error` is 0 or the errno.
drm_rocket_create_cmdbuf TryWords(const Client& client, Buffer& buffer, ByteView words, int& error);

// These two are in the folder of the test machine's chip. The case tries every register of a
// core's window, with the target of its page. The string names the last core's IOMMU in sysfs.
void AllowedSet(Context& context);
extern const char* const kLastIommu;

Cases MishapCases();
Cases LimitCases();
Cases WaitingCases();

// Each of these is one long case.
void Stress(Context& context, int clients, int jobs, uint64_t seed);
void Fuzz(Context& context, int calls, uint64_t seed);
void FailEachAllocation(Context& context);
// The file holds tasks, each a 64-bit count and that many command words.
void CheckStreams(Context& context, const std::string& path);

// Runs jobs on whichever node there is until it is killed. Returns only after a wrong result.
void KeepBusy(const std::string& progress_file);

}  // namespace rocket::rig
