// SPDX-License-Identifier: MIT
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "tools/cli/classes.h"
#include "tools/cli/commands.h"
#include "tools/cli/drawing.h"
#include "tools/cli/embedded_labels.h"
#include "tools/cli/network.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/ir/npy.h"
#include "userspace/runtime/accuracy.h"
#include "userspace/runtime/model_session.h"

namespace rocket::cli {
namespace {

constexpr size_t kValuesShown = 16;

// Returns no values if the output has many, or has an integer that a double may not hold exactly.
Json FewValues(const Tensor& tensor, ByteView data) {
  Json values;
  for (size_t i = 0; tensor.elements() <= kValuesShown && i < tensor.elements(); ++i) {
    const double value = RealAt(tensor, data, i);
    if (tensor.integral() && std::abs(value) >= 0x1p53) return {};
    values.push_back(tensor.integral() ? Json(std::llround(value)) : Json(value));
  }
  return values;
}

// Returns the names that --labels gives, or else those in the model's own file.
Labels ReadLabels(const Options& options, const std::optional<Detections>& found,
                  const std::vector<Tensor>& outputs) {
  std::vector<size_t> counts = found ? std::vector<size_t>() : ClassCounts(outputs);
  if (found && found->classes) counts = {*found->classes};
  const std::string& path = options.labels;
  if (!found && counts.empty()) {
    Require(path.empty(),
            "--labels needs a detector, or a model whose output is one vector of scores");
    return {};
  }
  if (path.empty()) {
    // A pipe cannot be read a second time.
    if (!std::filesystem::is_regular_file(options.model)) return {};
    return EmbeddedLabels(SourceFile(options.model).contents(), counts);
  }
  const Bytes file = ReadFile(path);
  return WithContext(path, [&] { return ParseLabels(AsText(file), counts); });
}

std::vector<Tensor> WithData(std::vector<Tensor> tensors, const std::vector<Bytes>& data) {
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i].data = {nullptr, data[i]};
  return tensors;
}

// Adds each output's best classes to its entry, or else its values if they are few.
void AddClassesOrValues(Json& entries, const std::vector<Tensor>& tensors,
                        const std::vector<Bytes>& data, const Labels& labels) {
  const bool alone = std::ranges::count(tensors, false, &Tensor::integral) == 1;
  for (size_t i = 0; i < tensors.size(); ++i) {
    Json& entry = entries[i];
    for (const size_t index : TopClasses(tensors[i], data[i], labels, alone)) {
      entry["top"].push_back({{"class", index}, {"score", RealAt(tensors[i], data[i], index)}});
      if (labels.size() == tensors[i].elements() && !labels[index].empty())
        entry["top"].back()["label"] = labels[index];
    }
    const Json values = FewValues(tensors[i], data[i]);
    if (!values.empty() && !entry.contains("top")) entry["values"] = values;
  }
}

Json BoxesJson(const std::vector<Detection>& boxes, const Labels& labels) {
  Json list = Json::array();
  for (const auto& [left, top, right, bottom, index, score] : boxes) {
    list.push_back({{"class", index}, {"score", score}, {"box", {left, top, right, bottom}}});
    if (index < labels.size()) list.back()["label"] = Printable(labels[index]);
  }
  return list;
}

// Adds what the outputs mean to the report, and writes the files that the options ask for. `image`
// is set if the input is an image.
void ReportOutputs(const Options& options, const Network& network, const Program& program,
                   const std::vector<Bytes>& inputs, std::vector<Bytes> data,
                   std::optional<Image> image, Json& report) {
  const std::vector<Tensor> tensors = Select(program.tensors, program.outputs);
  const Inference run{WithData(network.inputs(), inputs), WithData(tensors, data),
                      FindDetect(program)};
  const std::optional<ModelType> type =
      options.model_type ? options.model_type : RecogniseDetector(run);
  std::optional<Detections> found;
  if (type) found = DecodeDetections(*type, run, {options.threshold});
  Require(found || options.draw.empty(), "--draw needs an SSD or YOLO detector, or --model-type");
  const Labels labels = ReadLabels(options, found, tensors);
  for (const Tensor& tensor : tensors) report["outputs"].push_back(TensorJson(tensor));
  if (found && image && network.preprocessing().letterbox) {
    const ImageShape shape = *ImageShapeOf(network.inputs()[0]);
    MapToImage(found->boxes, shape, AreaOf(*image, shape, network.preprocessing()));
  }
  if (found) report["detections"] = BoxesJson(found->boxes, labels);
  if (!found) AddClassesOrValues(report["outputs"], tensors, data, labels);

  std::vector<OutputFile> files;
  for (size_t i = 0; !options.output_dir.empty() && i < data.size(); ++i) {
    data[i] = EncodeNpy(tensors[i], data[i]);
    const std::string name = fmt::format("output_{}.npy", i);
    files.push_back({std::filesystem::path(options.output_dir) / name, data[i]});
    report["outputs"][i]["file"] = files.back().path;
  }
  Bytes drawing;
  if (found && image && !options.draw.empty()) {
    Draw(*image, found->boxes, labels);
    drawing = EncodeImage(options.draw, *image);
    files.push_back({options.draw, drawing});
  }
  WriteFiles(files, options.output_dir);
}

// Says where the latest run took place.
Json RunJson(const DeviceInfo& device, const ModelSession& session) {
  std::set<int> cores;
  size_t submits = 0, on_npu = 0, on_cpu = 0;
  for (const Session* stage : session.stages()) {
    for (const JobResult& job : stage->jobs()) cores.insert(job.core);
    submits += stage->jobs().size();
    for (const Placement& one : stage->program().placements) ++(one.on_npu() ? on_npu : on_cpu);
  }
  cores.erase(JobResult::kEmulated);
  return {{"device", device.name}, {"simulated", device.is_sim}, {"cores", cores},
          {"submits", submits},    {"npu_operators", on_npu},    {"cpu_operators", on_cpu}};
}

std::string NumbersText(const Json& list, const char* format) {
  return fmt::format(fmt::runtime(format), fmt::join(list.get<std::vector<double>>(), " "));
}

// Prints an output's best classes, or the detections with their boxes.
void PrintClasses(const Json& list) {
  Table table;
  for (const Json& one : list) {
    table.push_back(
        {"", "class " + one["class"].dump(), fmt::format("{:.4f}", one["score"].get<double>())});
    if (one.contains("box")) table.back().push_back(NumbersText(one["box"], "{:.3f}"));
    table.back().push_back(one.value("label", ""));
  }
  Print(table);
}

void PrintRunAsText(const Json& report, const Program& program) {
  fmt::print("{} of {} operators ran on {}", report["npu_operators"].dump(),
             report["npu_operators"].get<size_t>() + report["cpu_operators"].get<size_t>(),
             Printable(report["device"].get<std::string>()));
  if (const auto cores = report["cores"].get<std::vector<int>>(); !cores.empty())
    fmt::print(", core {}, in {} submit(s)", fmt::join(cores, " and "), report["submits"].dump());
  fmt::print("\n");
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const Tensor& tensor = program.tensors[program.outputs[i]];
    const Json& output = report["outputs"][i];
    fmt::print("output {}: {}{}{}\n", i, TensorText(tensor),
               output.contains("file") ? ", saved as " : "", Printable(output.value("file", "")));
    if (output.contains("values"))
      fmt::print("  {}\n", NumbersText(output["values"], tensor.integral() ? "{:.16g}" : "{:.6g}"));
    if (output.contains("top")) PrintClasses(output["top"]);
  }
  if (!report.contains("detections")) return;
  const Json& boxes = report["detections"];
  fmt::print("{} detection(s){}\n", boxes.size(),
             boxes.empty() ? "" : ", with left, top, right and bottom as fractions of the image");
  PrintClasses(boxes);
}

std::string ComparisonText(const std::vector<LayerScore>& layers, const Program& program) {
  int most = 1;
  for (const auto& [op, score] : layers) {
    most = std::max(most, score.LargestDifference());
    if (score.passed()) continue;
    const Placement& placement = program.placements[op];
    return fmt::format(
        "operator {} ({}, writing '{}') is the first to depart from the CPU reference: {}", op,
        placement.name, program.tensors[placement.output].name, score.Summary());
  }
  return fmt::format("all {} quantised layers are within {} of the CPU reference", layers.size(),
                     most);
}

}  // namespace

int Run(const Options& options) {
  if (!options.draw.empty()) RequireImageName(options.draw);
  if (!options.inputs.empty()) RequireOtherFile(options.draw, options.inputs[0], "input");
  std::unique_ptr<Device> device;  // It must outlive the model.
  Network network(options, options.compare);
  const Graph* const compared = options.compare ? &network.graph() : nullptr;
  auto [inputs, image] = network.ReadInputs();
  Require(image || options.draw.empty(), "--draw needs an image as --input");
  device = OpenChosenDevice(options);
  network.model().Load(*device);
  ModelSession session(network.model(), options.core);

  const Syncing& syncing = device->syncing();
  const SyncCounters before[] = {syncing.counters(Syncing::kToHost),
                                 syncing.counters(Syncing::kToDevice)};
  std::vector<LayerScore> layers;
  std::vector<Bytes> data;
  if (compared != nullptr) {
    layers = ScoreLayers(*compared, *session.stages()[0], {inputs}, ProgressLine("comparing"));
    Require(!layers.empty(), "{} has no quantised layer to compare", options.model);
  } else {
    const std::vector<ByteView> views(inputs.begin(), inputs.end());
    data = Transformed(session.Run(views), ToBytes<ByteView>);
  }
  for (const Session* stage : session.stages()) NoteDeclined(stage->program());
  const Program& program = session.stages().back()->program();
  Json report = RunJson(device->info(), session);
  for (const auto way : {Syncing::kToHost, Syncing::kToDevice}) {
    const SyncCounters used = syncing.counters(way) - before[way];
    report["sync"][way == Syncing::kToHost ? "to_cpu" : "to_npu"] = {
        {"calls", used.calls}, {"bytes", used.bytes}, {"nanoseconds", used.nanoseconds}};
  }
  for (size_t i = 0; options.compare && i < program.outputs.size(); ++i)
    data.push_back(session.stages()[0]->ReadTensor(program.outputs[i]));
  ReportOutputs(options, network, program, inputs, std::move(data), std::move(image), report);

  const auto departure =
      std::ranges::find_if_not(layers, &reference::Score::passed, &LayerScore::score);
  if (options.compare) {
    report["compared_layers"] = layers.size();
    report["first_departure"] = departure == layers.end() ? Json() : Json(departure->op);
  }
  options.json ? PrintJson(report) : PrintRunAsText(report, program);
  if (options.compare && !options.json) fmt::print("{}\n", ComparisonText(layers, program));
  return departure == layers.end() ? kExitDone : kExitFailed;
}

}  // namespace rocket::cli
