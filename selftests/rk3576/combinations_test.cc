// SPDX-License-Identifier: MIT
// Every combination of modes that the compiler emits is in a program of the corpus, or is listed in
// docs/registers.md.
#include <fmt/ranges.h>

#include <filesystem>
#include <map>
#include <regex>
#include <set>
#include <sstream>

#include "selftests/network_check.h"
#include "selftests/norm_case.h"
#include "selftests/rk3576/suites.h"
#include "userspace/base/file.h"
#include "userspace/frontends/model.h"
#include "userspace/ir/branching.h"
#include "userspace/ir/float_network.h"
#include "userspace/lab/evidence/stream.h"
#include "userspace/lab/evidence/verdict.h"
#include "userspace/lab/replay/recording.h"
#include "userspace/npu/chips.h"
#include "userspace/runtime/random_layers.h"
#include "userspace/runtime/testing.h"

namespace rocket::selftest::rk3576 {
namespace {

namespace fs = std::filesystem;

// These hold sizes, places and a layer's own numbers, which `rocket diff` compares one by one.
// Every other field is a mode, and so is each new one until it is named here.
const std::regex kNumbers(
    R"(address|width$|height$|\.channels$|(fetch|writer|input|output)_channels$|\.kernels$)"
    R"(|(weight|kernel|stride)_bytes$)"
    R"(|weight_term|output_pixels|(fetched|row)_granules|_granule$|row_advance|fetched_atoms)"
    R"(|stride(_[xy]|_copy)?$|pass_jump|row_gap|row_end|\.pad_|converter_(scale|shift|offset)_)"
    R"(|last_pass_groups|(clamp|ew|output)_max$|packed_atoms|ew_factor|ew_(offset|scale|shift)$|output_(offset|shift)$)"
    R"(|\.lut_(entry|below|above|slope|start|end|low_step|high_step))");

// A value for each mode, such as "0x1" for "CNA.kind".
using Combination = std::map<std::string, std::string>;

struct Mode {
  const hw::Register* reg;
  const hw::Field* field;
  std::string name;
};

const std::vector<Mode>& Modes() {
  static const std::vector<Mode> modes = [] {
    std::vector<Mode> found;
    for (const hw::Register& reg : kRegisters.all) {
      for (const hw::Field* field : reg.fields) {
        const std::string_view name = field->name;
        if (std::regex_search(field->name, kNumbers)) continue;
        found.push_back(
            {&reg, field, fmt::format("{}{}", reg.block->name, name.substr(name.rfind('.')))});
      }
    }
    return found;
  }();
  return modes;
}

// Of two numbers, only the part that may change what the hardware does.
std::string ValueOf(const hw::Field& field, int64_t value) {
  if (&field == &dpu::kOutputMultiplier) return value < 0 ? "negative" : "positive";
  const bool bound = &field == &dpu::kClampMin || &field == &dpu::kSecondClampMin ||
                     &field == &dpu::kEwMin || &field == &dpu::kOutputMin;
  return bound && value != 0 && value != INT32_MIN ? "nonzero" : fmt::format("{:#x}", value);
}

Combination CombinationOf(const TaskFields& task) {
  Combination modes{{"blocks", fmt::format("{:#x}", task.blocks())},
                    {"other_words", std::to_string(task.unknown_words().size())}};
  for (const auto& [reg, field, name] : Modes()) {
    if (task.Enables(*reg->block)) modes[name] = ValueOf(*field, task[*field]);
  }
  for (const hw::Register& reg : kRegisters.all) {
    if (task.Enables(*reg.block) && evidence::StrayBits(task, reg) != 0)
      modes["other_bits"] = "set";
  }
  return modes;
}

// Each with the name of one program that has it.
struct Combinations : std::map<Combination, std::string> {
  void Add(const Program& program, const std::string& name) {
    for (const TaskFields& task : DecodeTasks(program)) {
      // Most tasks differ only in their numbers, and text is slow to make.
      std::vector<int64_t> key{task.blocks(), std::ssize(task.unknown_words())};
      for (const Mode& mode : Modes()) key.push_back(task[*mode.field]);
      if (seen.insert(key).second) try_emplace(CombinationOf(task), name);
    }
  }

  std::set<std::vector<int64_t>> seen;
};

struct Listed {
  std::string name;
  bool reported;         // Owners of boards have run it, though the corpus has no such job.
  Combination settings;  // Where a mode may have several values, slashes part them.

  bool Covers(const Combination& modes) const {
    return std::ranges::all_of(settings, [&](const auto& setting) {
      const auto mode = modes.find(setting.first);
      return mode != modes.end() &&
             fmt::format("/{}/", setting.second).find(fmt::format("/{}/", mode->second)) !=
                 std::string::npos;
    });
  }
};

std::vector<Listed> ReadList() {
  std::istringstream page(std::string(AsText(ReadFile("userspace/hw/rk3576/registers.md"))));
  const std::regex row(R"(\| ([^|]+) \| (`[^|]+`) \| (reported|inferred) \|.*)"),
      setting("`([^=`]+)=([^`]+)`");
  std::vector<Listed> list;
  std::smatch cells;
  for (std::string line; std::getline(page, line);) {
    if (!std::regex_match(line, cells, row)) continue;
    Listed& entry = list.emplace_back(Listed{cells[1], cells[3] == "reported"});
    for (std::sregex_iterator at(cells[2].first, cells[2].second, setting), end; at != end; ++at)
      entry.settings[(*at)[1]] = (*at)[2];
  }
  return list;
}

std::vector<Listed> Reported() {
  std::vector<Listed> list = ReadList();
  std::erase_if(list, [](const Listed& entry) { return !entry.reported; });
  return list;
}

// The settings that set `ours` apart from the nearest known task, but for those that are `excused`.
Combination Departure(const Combination& ours, const Combinations& known,
                      const Combination& excused = {}) {
  Combination least = ours;
  for (const auto& [theirs, name] : known) {
    if (theirs.contains("other_bits")) continue;
    Combination own;
    std::ranges::set_difference(ours, theirs, std::inserter(own, own.end()));
    std::erase_if(own, [&](const auto& setting) { return excused.contains(setting.first); });
    if (own.size() < least.size()) least = own;
  }
  return least;
}

// Returns the entries of `list` that were needed.
std::set<std::string> ExpectKnownOrListed(const Combinations& emitted, const Combinations& known,
                                          const std::vector<Listed>& list) {
  std::set<std::string> needed;
  for (const auto& [ours, source] : emitted) {
    if (known.contains(ours)) continue;
    Combination excused;
    for (const Listed& entry : list) {
      if (!entry.Covers(ours)) continue;
      excused.insert(entry.settings.begin(), entry.settings.end());
      needed.insert(entry.name);
    }
    EXPECT_THAT(Departure(ours, known, excused), testing::IsEmpty()) << "in " << source;
  }
  return needed;
}

class Emitted : public CorpusTest {
 protected:
  void SetUp() override {
    CorpusTest::SetUp();
    if (IsSkipped()) return;
    for (const char* folder : {"jobs", "jobs-next", "vendor"}) {
      for (const std::string& path : evidence::FindCases(Path(folder))) {
        // The one elementwise job has the words of the vendor's add, and did not add.
        const bool vendors =
            std::regex_search(path.substr(Path("").size()), std::regex("vendor|elementwise"));
        AddKnown(path, vendors);
      }
    }
    for (const std::string& path : Files("networks", ".rknn")) AddKnown(path, true);
    for (const char* name : {"vendor_replay_conv2d", "vendor_stream_conv0"})
      AddKnown(Path(fmt::format("silicon/{}.json", name)), true);
  }

  std::vector<std::string> Files(const std::string& folder, const std::string& extension) const {
    std::vector<std::string> paths;
    for (const auto& entry : fs::directory_iterator(Path(folder))) {
      if (entry.path().extension() == extension) paths.push_back(entry.path());
    }
    EXPECT_FALSE(paths.empty()) << folder;
    return paths;
  }

  Combinations OfNetworks(const CompileOptions& options) const {
    Combinations emitted;
    for (const char* folder : {"models/networks", "models/probes"}) {
      for (const std::string& path : Files(folder, ".tflite"))
        emitted.Add(Compile(LoadModel(path), options), path);
    }
    return emitted;
  }

  static Combinations OfRandomGraphs(const CompileOptions& options) {
    Combinations emitted;
    const auto add = [&](const char* kind, int count, auto make) {
      for (int seed = 0; seed < count; ++seed)
        emitted.Add(Compile(make(seed), options), fmt::format("{} {}", kind, seed));
    };
    add("AnyConvolution", 150, AnyConvolution);
    add("AnyFirstLayer", 300, AnyFirstLayer);
    add("AnyBlock", 600, AnyBlock);
    add("RandomNetwork", 150, [](int seed) { return RandomNetwork(seed, 2 + seed % 20); });
    add("RandomFloatNetwork", 150, [](int seed) { return RandomFloatNetwork(seed, seed % 7); });
    return emitted;
  }

  Combinations on_boards_, known_;

 private:
  void AddKnown(const std::string& path, bool vendors) {
    Program program = evidence::LoadStream(path);
    if (!vendors) on_boards_.Add(program, path);
    // The vendor's runtime switches an int8 image's converter on, as the log of a board shows.
    for (Task& task : TasksOf(program)) {
      TaskFields fields(*program.chip);
      fields.Apply(task);
      if (vendors && fields[cna::kKind] == 6) PatchField(task, cna::kRuntimePatch, 0x777);
    }
    known_.Add(program, path);
  }
};

// These have the matrix products too.
void AddSelftests(Combinations& emitted, const Cases& cases) {
  const auto sim = OpenDevice("sim");
  for (const Case& one : cases) {
    RecordingDevice device(*sim);
    std::ostringstream report;
    EXPECT_TRUE(RunCases({one}, device, report)) << report.str();
    for (const Recording& job : device.recordings) emitted.Add(ToProgram(job.image), one.name);
  }
}

const CompileOptions kDefault{.reuse_memory = true, .least_float_work = 1};

void AddCompiledCases(Cases& cases) {
  for (const auto add : {AddLayers, AddOperators, AddTransformers}) add(cases, 0);
  AddTuned(cases, 0, TunedCases());
  AddHalves(cases, 0, kChip);
}

TEST_F(Emitted, ByDefaultIsKnownOrListedAndNothingIsListedInVain) {
  Combinations emitted = OfRandomGraphs(kDefault);
  Cases cases;
  AddSweep(cases, 0, {20, 56});
  AddCompiledCases(cases);
  std::erase_if(cases, [](const Case& one) {
    return one.name.ends_with("threads") || one.name.ends_with("reused-memory");
  });
  AddSelftests(emitted, cases);
  for (const int tokens : {5, 197, 1200}) {
    for (const int channels : {48, 384}) {
      const NormCase norm({.centred = tokens != 5, .tokens = tokens, .channels = channels});
      emitted.Add(Compile(norm.graph, {.norm_form = NormForm::kNpu}), "a norm");
    }
  }
  FloatNetwork wide(1);
  const TensorId rows = wide.Convolve(wide.Input({1, 32, 1600, 16}), {16, SquareWindow(3)});
  emitted.Add(Compile(wide.Finish({rows})), "a float layer that keeps rows");
  const std::vector<Listed> list = ReadList();
  const std::set<std::string> needed = ExpectKnownOrListed(emitted, known_, list);
  for (const Listed& entry : list) EXPECT_THAT(needed, testing::Contains(entry.name));
}

// A bilinear resize is left out, since it goes through fp16, and so are the inferred fusions.
TEST_F(Emitted, ForThePublishedNetworksIsKnownOrReported) {
  const FormSet inferred{Form::kInt8ToFp16, Form::kRoundedAdd, Form::kPackedTable};
  ExpectKnownOrListed(OfNetworks(CompileOptions(kDefault).Forbid(inferred)), known_, Reported());
}

TEST_F(Emitted, WhenPlainHasRunUnderAnOpenStack) {
  const CompileOptions plain = CompileOptions(kDefault).KeepPlain();
  ExpectKnownOrListed(OfNetworks(plain), on_boards_, Reported());
  ExpectKnownOrListed(OfRandomGraphs(plain), on_boards_, Reported());
}

// Each setting of a mode, with each set of Forms that some task shows beside it.
struct Settings : std::map<Combination::value_type, std::set<FormSet>> {
  void Add(const Program& program) {
    for (const TaskFields& task : DecodeTasks(program)) {
      std::vector<int64_t> key{task.blocks(), std::ssize(task.unknown_words())};
      for (const Mode& mode : Modes()) key.push_back(task[*mode.field]);
      const FormSet forms = FormsOfTask(program, task);
      if (!seen.emplace(forms, key).second) continue;
      for (const auto& setting : CombinationOf(task)) (*this)[setting].insert(forms);
    }
  }

  // Lists the settings of `emitted` that no task here has with only Forms of the emitted task.
  std::vector<std::string> Unexplained(const Settings& emitted) {
    std::vector<std::string> list;
    for (const auto& [setting, sets] : emitted) {
      for (const FormSet forms : sets) {
        // A selftest tries its Form on a direct convolution as the compiler makes it by default.
        FormSet own = forms | FormSet{Form::kEqualShifts, Form::kUnpaddedChannels};
        own.Add(Form::kConvolution, forms.Has(Form::kDepthwise));
        own.Add(Form::kFp16Convolution, forms.Has(Form::kFp16Depthwise));
        const auto explains = [&](FormSet tested) { return (tested - own).empty(); };
        if (std::ranges::any_of((*this)[setting], explains)) continue;
        list.push_back(fmt::format("{}={} in {}", setting.first, setting.second,
                                   fmt::join(forms.Names(), ", ")));
      }
    }
    return list;
  }

  std::set<std::pair<FormSet, std::vector<int64_t>>> seen;
};

// A pattern belongs to a Form if that Form's selftest has it.
TEST(Forms, ExplainEverySettingThatTheCompilerEmits) {
  Cases all;
  AddSweep(all, 0, {56});
  AddCompiledCases(all);
  AddFindings(all, 0);
  Settings tested, emitted;
  const auto sim = OpenDevice("sim");
  for (const FormDef& def : FormsOf(kChip)) {
    RecordingDevice device(*sim);
    std::ostringstream report;
    EXPECT_TRUE(RunCases(Matching(all, def.selftest), device, report)) << report.str();
    for (const Recording& job : device.recordings) tested.Add(ToProgram(job.image));
  }
  for (int seed = 0; seed < 300; ++seed) {
    for (const auto make : {AnyConvolution, AnyFirstLayer, AnyBlock})
      emitted.Add(Compile(make(seed), kDefault));
    if (seed >= 100) continue;
    emitted.Add(Compile(RandomNetwork(seed, 2 + seed % 20), kDefault));
    emitted.Add(Compile(RandomFloatNetwork(seed, seed % 7), kDefault));
  }
  EXPECT_THAT(tested.Unexplained(emitted), testing::IsEmpty());

  Program changed = Compile(SweepLayer(32, 0));
  PatchField(TasksOf(changed)[0], dpu::kNarrowToHalf, 1);
  Settings stray;
  stray.Add(changed);
  EXPECT_THAT(tested.Unexplained(stray), testing::ElementsAre(testing::HasSubstr("narrow")));
}

TEST_F(Emitted, AChangedModeIsNotKnown) {
  const Program program = Compile(SweepLayer(32, 0));
  for (const auto& [reg, field, name] : Modes()) {
    if ((reg->block->enable_mask & kConvolutionBlocks) == 0) continue;
    Program changed = program;
    const uint32_t top_bit = 1u << (field->low + field->width - 1);
    PatchRegister(changed, *field, DecodeTasks(program)[0].Whole(*field) ^ top_bit);
    EXPECT_FALSE(known_.contains(CombinationOf(DecodeTasks(changed)[0]))) << name;
  }
  EXPECT_TRUE(known_.contains(CombinationOf(DecodeTasks(program)[0])));
}

}  // namespace
}  // namespace rocket::selftest::rk3576
