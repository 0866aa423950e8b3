// SPDX-License-Identifier: MIT
// The subcommands of `rocket`. Each returns the exit status, or throws an Error.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/cli/detections.h"
#include "userspace/device/device.h"
#include "userspace/npu/choices.h"
#include "userspace/program/program.h"

namespace rocket::cli {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;

struct Options {
  std::string device;
  std::optional<int> core;
  bool json = false;
  std::string model;
  std::vector<std::string> shapes;
  std::string signature;
  bool float16_ports = false;
  bool pixels = false;
  std::string calibrate;
  std::optional<Normalization> normalization;
  CompileOptions compile;
  Choices choices;  // These are the options in `compile` that the command line set.
  std::string output;
  std::string after;
  std::vector<std::string> inputs;
  std::string output_dir;
  std::string labels;
  std::string draw;
  double threshold = 0.4;
  std::optional<ModelType> model_type;
  bool compare = false;
  std::vector<std::string> jobs;
  std::string stream;
  std::string other_stream;
  std::string plan = "core0";
  std::optional<size_t> task;
  double interval = 1;
  std::optional<int> count;
  std::optional<int> runs;
  size_t depth = 1;
  std::optional<double> mhz;
  int context = 128;
  std::string trace;
  std::string root = "/";
  std::string action;
  bool force = false;
  bool forget = false;
  std::vector<std::string> command;
  bool rknn = false;
  std::string listen = "ipc:///tmp/cache/zmq_detector";  // This is Frigate's default too.
};

int Info(const Options& options);
int Overlay(const Options& options);
int Operators(const Options& options);
int Forms(const Options& options);
int Top(const Options& options);
int Run(const Options& options);
int Bench(const Options& options);
int Inspect(const Options& options);
int CompileToFile(const Options& options);
int Accuracy(const Options& options);
int ReplayJobs(const Options& options);
int Dump(const Options& options);
int Diff(const Options& options);
int Exec(const Options& options);
int Serve(const Options& options);

// Opens the device, and prints a note on stderr if it falls back to the sim.
std::unique_ptr<Device> OpenChosenDevice(const Options& options);

// This is for a command that runs nothing, and so need not say that it has fallen back to the sim.
std::unique_ptr<Device> OpenDeviceToCompileFor(const Options& options);

// Returns the MHz at which to model `chip`.
double ClockFor(const Options& options, const Device& device, const hw::Chip& chip);

// Fails if `output` is another name for `input`, which the message calls `what`.
void RequireOtherFile(const std::string& output, const std::string& input, const char* what);

// Says on stderr which operators the NPU normally runs, but cannot here.
void NoteDeclined(const Program& program);

}  // namespace rocket::cli
