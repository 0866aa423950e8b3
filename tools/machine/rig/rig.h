// SPDX-License-Identifier: MIT
// Tests of the driver that need the test machine: its model, its debug options, or root.
#pragma once

#include "selftests/driver/raw_job.h"

namespace rocket::selftest::rig {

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
  // The cases that follow would be wrong if this failed, so the program then ends.
  ~Setting() { Set(undo_); }  // NOLINT(bugprone-exception-escape)

 private:
  std::string undo_;
};

// Returns 0 or the error.
int WriteText(const std::string& path, const std::string& text);

inline const std::string kDriverFolder = "/sys/bus/platform/drivers/rocket/";
// These return 0 or the error.
inline int Bind(const BoundCore& core) { return WriteText(kDriverFolder + "bind", core.name); }
inline int Unbind(const BoundCore& core) { return WriteText(kDriverFolder + "unbind", core.name); }

// A fence from outside the driver, which signals when it is opened.
class Gate {
 public:
  explicit Gate(const Client& client);

  const drm_rocket_syncobj& syncobj() const { return syncobj_; }
  void Open() const;

 private:
  FileDescriptor timeline_;
  drm_rocket_syncobj syncobj_;
};

// Registers `words` from the start of `buffer`, and forgets them again. Returns 0 or the error, and
// the index of the word that the driver blames.
std::pair<int, uint32_t> TryWords(const Client& client, Buffer& buffer, ByteView words);

// These two are in the folder of the test machine's chip. The case tries every register of a
// core's window, with the target of its page. The string names the last core's IOMMU in sysfs.
void AllowedSet(const Client& client);
extern const char* const kLastIommu;

Cases MishapCases();
Cases LimitCases();
Cases WaitingCases();

// Each of these is one long case.
void Stress(Context& context, int clients, int jobs, uint64_t seed);
void Fuzz(Context& context, int calls, uint64_t seed);
void FailEachAllocation(Context& context);
// The file holds tasks, each a 64-bit count and that many command words.
void CheckStreams(const Client& client, const std::string& path);

// Runs jobs on whichever node there is until it is killed. Returns 1 after a wrong result.
int KeepBusy(const std::string& progress_file);

}  // namespace rocket::selftest::rig
