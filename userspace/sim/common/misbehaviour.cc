// SPDX-License-Identifier: MIT
#include "userspace/sim/common/misbehaviour.h"

#include <csignal>

#include "userspace/sim/common/stall.h"

namespace rocket::sim {

void Misbehave(std::span<const Breakage> breakages, BrokenTask task, Harm& harm, Bus& bus,
               Effects& effects) {
  // The symptom `size` spares this many channels and columns.
  constexpr int kSoundChannels = 64, kSoundColumns = 48;
  task.forms["all"] = true;
  task.forms["chain"] = task.chained;
  const bool ran_before = !harm.tasks_run.emplace(task.core, task.words_hash).second;
  for (const Breakage& breakage : breakages) {
    if (!task.forms[breakage.form]) continue;
    const std::string why = fmt::format("the form '{}' is broken", breakage.form);
    const auto spoil = [&](bool strikes, Region region = {}, Outcome outcome = Outcome::kWrong) {
      if (strikes) effects.Spoil(why, outcome, region);
    };
    switch (breakage.symptom) {
      case Symptom::kWrong:
        spoil(true);
        break;
      case Symptom::kUnwritten:
        spoil(true, {.first_channel = (task.channels - 1) / 16 * 16}, Outcome::kUnwritten);
        break;
      case Symptom::kEdge:
        spoil(true,
              {.first_row = task.width > 1 ? 0 : task.height - 1, .first_column = task.width - 1});
        break;
      case Symptom::kSize:
        spoil(task.channels > kSoundChannels, {.first_channel = kSoundChannels});
        spoil(task.width > kSoundColumns, {.first_column = kSoundColumns});
        break;
      case Symptom::kHang:
        Stall("{}", why);
      case Symptom::kFault:
        WriteOutput(bus, 0, Bytes(16));
        break;
      case Symptom::kNextJob:
        harm.to_next_job = true;
        break;
      case Symptom::kOneCore:
        spoil(task.core == 1);
        break;
      case Symptom::kBeside:
        spoil(task.beside);
        break;
      case Symptom::kSecondRun:
        spoil(ran_before);
        break;
      case Symptom::kFreeze:
        // To a process that holds the sim, this is the end of its machine.
        std::raise(SIGKILL);
    }
  }
}

}  // namespace rocket::sim
