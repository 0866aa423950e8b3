// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <string>

#include "userspace/device/device.h"
#include "userspace/npu/form.h"
#include "userspace/runtime/cache.h"

namespace rocket {

// What the checks have found about each Form on one board, with one driver, clock and release.
class Verdicts {
 public:
  // Reads them from the cache. Forms that were being tried when the machine stopped have failed.
  Verdicts(const Cache& cache, const DeviceInfo& device);

  // This digest stands for the board, its driver, its clock and our version.
  const std::string& board() const { return board_; }
  FormSet passed() const { return passed_ - failed(); }
  FormSet failed() const;
  // Says for each failed Form, by its name, what went wrong.
  const std::map<std::string, std::string>& reasons() const { return reasons_; }
  // Returns the failed Forms that stopped the machine, of which the user has not yet been told.
  FormSet froze() const { return froze_; }

  void Pass(FormSet forms) { passed_ |= forms; }
  void Drop(Form form, const std::string& reason) { reasons_[DefOf(form).name] = reason; }
  void Forget();

  // Writes the verdicts, with a note that `attempt` is about to run. If the cache cannot take them,
  // this returns false, and they last as long as the process. The caller holds the cache's lock.
  bool Save(FormSet attempt = {}) const;

 private:
  const Cache* cache_;
  std::string board_, boot_;
  FormSet passed_, froze_;
  std::map<std::string, std::string> reasons_;
};

}  // namespace rocket
