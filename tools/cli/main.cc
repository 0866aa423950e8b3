// SPDX-License-Identifier: MIT
// The command line of `rocket`.
#include <CLI/CLI.hpp>
#include <csignal>

#include "tools/cli/commands.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/base/version.h"
#include "userspace/npu/compile.h"

namespace rocket::cli {
namespace {

// If `named` is given, a choice that the user sets is recorded in it.
template <typename Enum>
void AddChoice(CLI::App& command, const std::string& flag, Enum& value, Choices* named,
               const std::vector<std::pair<std::string, Enum>>& choices, const std::string& help) {
  const auto choose = [&value, flag, named, choices](const std::string& chosen) {
    if (named != nullptr) named->push_back(flag + " " + chosen);
    for (const auto& [name, meaning] : choices) {
      if (name == chosen) value = meaning;
    }
  };
  const auto names = Transformed(choices, &std::pair<std::string, Enum>::first);
  command.add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(names))
      ->default_str(names[0]);
}

void AddSwitch(CLI::App& command, const std::string& flag, Options& options,
               void (*apply)(CompileOptions&), const std::string& help) {
  const auto choose = [&options, flag, apply] {
    options.choices.push_back(flag);
    apply(options.compile);
  };
  command.add_flag_callback(flag, choose, help);
}

void AddDevice(CLI::App& command, Options& options) {
  command.add_option(
      "--device", options.device,
      "auto, sim, sim:CHIP, cpu or a /dev/accel node; the default is $ROCKET_DEVICE, else auto");
}

void AddRoot(CLI::App& command, Options& options) {
  command.add_option("--root", options.root, "Where the system's files are, as in a container")
      ->check(CLI::ExistingDirectory);
}

void AddCore(CLI::App& command, Options& options) {
  AddDevice(command, options);
  command.add_option("--core", options.core, "Run on this core");
}

void AddForms(CLI::App& command, Options& options) {
  AddChoice(command, "--channel-form", options.compile.channel_form, &options.choices,
            {{"cheapest", ChannelForm::kCheapest},
             {"padded", ChannelForm::kPadded},
             {"true-count", ChannelForm::kTrueCount}},
            "The channel counts that the registers carry");
  AddChoice(command, "--output-form", options.compile.output_form, &options.choices,
            {{"equal-shifts", OutputForm::kEqualShifts},
             {"floor-with-lift", OutputForm::kFloorWithLift},
             {"floor", OutputForm::kFloor}},
            "How results are scaled; floor is wrong on purpose");
  // It comes last, since the options take effect in this order.
  AddSwitch(
      command, "--plain", options, [](CompileOptions& compile) { compile.KeepPlain(); },
      "Use only forms that open stacks have run on boards");
}

void AddModel(CLI::App& command, Options& options) {
  command.add_option("MODEL", options.model, "A .tflite, .onnx or .rknn file, or a saved Program")
      ->required();
  command
      .add_option("--shape", options.shapes,
                  "An input's open sizes: 1x3x640x640, or NAME=1x3x640x640")
      ->allow_extra_args(false);
  command.add_option("--signature", options.signature,
                     "Which of a TFLite model's signatures to use");
  command.add_flag("--float16-ports", options.float16_ports,
                   "Keep an ONNX model's float16 inputs and outputs in that type");
  command.add_flag(
      "--pixels", options.pixels,
      "Have a float image be given as uint8 in NHWC, and apply --normalize in the network");
  command.add_option("--calibrate", options.calibrate,
                     "Quantise a float network from the samples in this folder");
  AddChoice(command, "--normalize", options.normalization, nullptr,
            {{"whole-range", Normalization::kWholeRange},
             {"none", Normalization::kNone},
             {"unit", Normalization::kUnit},
             {"signed", Normalization::kSigned},
             {"imagenet", Normalization::kImageNet}},
            "An image's values: all of an 8-bit type, 0 to 255, 0 to 1, -1 to 1, or ImageNet's");
  AddSwitch(
      command, "--unchained-tables", options,
      [](CompileOptions& compile) { compile.Forbid({Form::kChainedTable}); },
      "Have the driver start each task of a submit that loads a lookup table");
  AddChoice(command, "--norm", options.compile.norm_form, &options.choices,
            {{"auto", NormForm::kAuto}, {"host", NormForm::kHost}, {"npu", NormForm::kNpu}},
            "Where a quantised LayerNorm or RMSNorm runs; the NPU's form needs --calibrate");
  AddSwitch(
      command, "--no-fp16", options, [](CompileOptions& compile) { compile.half_products = false; },
      "Keep matrix products of floats on the CPU");
  AddChoice(command, "--cores", options.compile.cores, &options.choices,
            {{"one", Cores::kOne}, {"frames", Cores::kFrames}, {"layers", Cores::kLayers}},
            "Use both cores for several frames at once, or for halves of each layer");
  AddForms(command, options);
}

void AddStream(CLI::App& command, Options& options, const char* name, const char* help) {
  command.add_option(name, options.stream, help)->required();
  AddForms(command, options);
  std::vector<std::string> plans;
  for (const hw::Chip* chip : hw::Chips()) {
    for (const hw::RknnPlan& plan : chip->rknn_plans) {
      if (std::ranges::count(plans, plan.name) == 0) plans.emplace_back(plan.name);
    }
  }
  command.add_option("--plan", options.plan, "Which tasks of a vendor case or a .rknn file")
      ->check(CLI::IsMember(plans))
      ->capture_default_str();
  command.add_option("--device", options.device)->group("");
}

void AddInputs(CLI::App& command, Options& options) {
  command
      .add_option("--input", options.inputs,
                  "A .npy, raw or image file, once for each input; else seeded noise")
      ->allow_extra_args(false);
}

void AddThreshold(CLI::App& command, Options& options) {
  command.add_option("--threshold", options.threshold, "The least score of a detection")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
}

void AddInference(CLI::App& command, Options& options) {
  AddModel(command, options);
  AddCore(command, options);
  AddInputs(command, options);
}

std::vector<std::pair<std::string, std::optional<ModelType>>> ModelTypeChoices() {
  std::vector<std::pair<std::string, std::optional<ModelType>>> choices{{"auto", std::nullopt}};
  for (const auto& [name, type] : kModelTypes) choices.emplace_back(name, type);
  return choices;
}

int Main(int argc, char** argv) {
  CLI::App app(fmt::format("Runs neural networks on the NPU of an {}, or on a model of it.",
                           hw::ChipNames()),
               "rocket");
  Options options;
  int (*chosen)(const Options&) = nullptr;
  const auto add = [&](const char* name, const char* help, auto* function) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    command.add_flag("--json", options.json, "Print one JSON object");
    return *command.callback([&chosen, function] { chosen = function; });
  };
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", kVersion);
  // `rocket --device sim run` works like `rocket run --device sim`.
  AddDevice(app, options);

  CLI::App& info = add("info", "Show the device, and check each step of a board's set-up", Info);
  AddDevice(info, options);
  AddRoot(info, options);

  CLI::App& overlay = add("overlay", "Turn the NPU on or off in the device tree", Overlay);
  overlay.add_option("ACTION", options.action, "It takes effect at the next boot")
      ->check(CLI::IsMember({"enable", "disable"}))
      ->required();
  overlay.add_flag("--force", options.force, "Even if the kernel seems unfit; the boot may freeze");
  AddRoot(overlay, options);

  add("operators", "List the TFLite and ONNX operators that can be read", Operators);

  CLI::App& forms =
      add("forms", "List the register patterns, their evidence and this board's verdicts", Forms);
  AddDevice(forms, options);
  forms.add_flag("--forget", options.forget, "Let the patterns that have failed be tried again");

  CLI::App& top = add("top", "Show how busy each core is, and with whose jobs", Top);
  top.add_option("--interval", options.interval, "Seconds between samples")
      ->check(CLI::Range(0.01, 3600.0))
      ->capture_default_str();
  top.add_option("--count", options.count,
                 "Stop after this many; the default is one, unless the output is a terminal")
      ->check(CLI::PositiveNumber);

  CLI::App& run = add("run", "Run a network once", Run);
  AddInference(run, options);
  run.add_option("--output-dir", options.output_dir, "Write output_0.npy, ... into this folder");
  run.add_option("--labels", options.labels,
                 "A text file of class names, one on each line, with or without its index");
  run.add_option("--draw", options.draw, "Draw a detector's boxes on the input, and save it here");
  AddThreshold(run, options);
  AddChoice<std::optional<ModelType>>(run, "--model-type", options.model_type, nullptr,
                                      ModelTypeChoices(),
                                      "How to read a detector's outputs, by Frigate's names");
  run.add_flag("--compare", options.compare, "Check each layer against the CPU reference");

  CLI::App& exec =
      add("exec",
          "Run llama.cpp, or a program that uses ONNX Runtime or Rockchip's API, on the NPU", Exec);
  AddDevice(exec, options);
  exec.add_flag("--rknn", options.rknn,
                "Put our librknnrt.so and rknnlite in the place of Rockchip's");
  exec.add_option("COMMAND", options.command, "The program and its arguments, after --")
      ->allow_extra_args(false)
      ->required();

  CLI::App& serve = add("serve", "Detect objects for Frigate, as its ZMQ detector", Serve);
  AddCore(serve, options);
  serve.add_option("--listen", options.listen, "The ZeroMQ address to bind")->capture_default_str();
  AddThreshold(serve, options);

  CLI::App& bench =
      add("bench", "Time a network, count its work, and model its time or a GGUF file's", Bench);
  AddInference(bench, options);
  bench
      .add_option("--runs", options.runs,
                  "How many to time; 0 only models. The default is 200, or 3 on the simulator")
      ->check(CLI::Range(0, 1000000));
  bench.add_option("--depth", options.depth, "Frames in flight")
      ->check(CLI::Range(1, 16))
      ->capture_default_str();
  bench
      .add_option("--clock-mhz", options.mhz,
                  "MHz for the model; the default is the device's, else the driver's default, 500")
      ->check(CLI::Range(1.0, 10000.0));
  bench.add_option("--context", options.context, "For a GGUF file, the tokens of the prompt")
      ->check(CLI::Range(1, 1 << 17))
      ->capture_default_str();
  bench.add_option("--trace", options.trace, "Write a trace that Perfetto opens");

  CLI::App& compile =
      add("compile", "Save a network as a Program, which opens without compiling", CompileToFile);
  AddModel(compile, options);
  compile.add_option("-o,--output", options.output, "The file to write")->required();
  compile.add_option("--device", options.device, "Leave out what this device's driver cannot run");

  CLI::App& inspect = add("inspect", "Show where each operator runs, and why", Inspect);
  AddModel(inspect, options);
  AddInputs(inspect, options);
  inspect
      .add_option("--after", options.after,
                  "Print the graph as this pass of the compiler leaves it")
      ->check(CLI::IsMember(PassNames()));
  inspect.add_option("--device", options.device, "Leave out what this device's driver cannot run");

  AddInference(add("accuracy", "Score each layer against exact arithmetic", Accuracy), options);

  CLI::App& replay = add("replay", "Run recorded jobs and compare their output", ReplayJobs);
  replay.add_option("JOB", options.jobs, "A folder with a job.json, or a report of rocket-test")
      ->required();
  AddCore(replay, options);

  CLI::App& dump = add("dump", "Decode command words into registers and fields", Dump);
  AddStream(dump, options, "STREAM", "A model, a job folder, a report, a vendor case or raw words");
  dump.add_option("--task", options.task, "Only this task, from 0")->check(CLI::NonNegativeNumber);

  CLI::App& diff = add("diff", "Compare two streams, or our compiler with a recorded case", Diff);
  AddStream(diff, options, "A",
            "A stream; or alone, a vendor case, a job folder or a tree of them");
  diff.add_option("B", options.other_stream, "The stream to compare it with");

  // The parser would take some of a command's arguments apart, so it sees only the program's name.
  const std::vector<std::string> words(argv, argv + argc);
  const auto dashes = std::find(std::ranges::find(words, "exec"), words.end(), "--");
  const auto arguments = words.end() - dashes > 2 ? dashes + 2 : words.end();
  try {
    app.parse(arguments - words.begin(), argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitDone : kExitBadInput;
  }
  if (chosen == nullptr) {
    std::fputs(app.help().c_str(), stderr);
    return kExitBadInput;
  }
  Require(chosen == Exec || arguments == words.end(), "there are too many arguments after --");
  options.command.insert(options.command.end(), arguments, words.end());
  options.compile = WithEnvironment(options.compile);
  for (const std::string& choice : options.choices) {
    Require(std::ranges::count(ChoicesOf(options.compile), choice) > 0,
            "{} cannot go with --plain or ROCKET_PLAIN", choice);
  }
  // Only `overlay` is meant to change a file that it reads.
  if (chosen != Overlay) ProtectInputs();
  for (const std::string& output : {options.output, options.draw, options.trace}) {
    if (!output.empty()) RequireReplaceable(output);
  }
  // A file past `ulimit -f` is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = chosen(options);
  if (std::fflush(stdout) != 0) Fail(ErrorKind::kInternal, "cannot write to standard output");
  return status;
}

int Report(const char* message, int status) {
  std::fprintf(stderr, "rocket: error: %s\n", Printable(message).c_str());
  return status;
}

}  // namespace
}  // namespace rocket::cli

int main(int argc, char** argv) {
  namespace cli = rocket::cli;
  using rocket::ErrorKind;
  try {
    return cli::Main(argc, argv);
  } catch (const rocket::Error& error) {
    const bool bad_input =
        error.kind() == ErrorKind::kInput || error.kind() == ErrorKind::kUnsupported;
    return cli::Report(error.what(), bad_input ? cli::kExitBadInput : cli::kExitFailed);
  } catch (const std::bad_alloc&) {
    return cli::Report("out of memory", cli::kExitFailed);
  } catch (const std::exception& error) {
    return cli::Report(error.what(), cli::kExitFailed);
  }
}
