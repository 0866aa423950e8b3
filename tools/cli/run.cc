// SPDX-License-Identifier: MIT
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <filesystem>
#include <set>

#include "tools/cli/classes.h"
#include "tools/cli/commands.h"
#include "tools/cli/drawing.h"
#include "tools/cli/network.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/ir/npy.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::cli {
namespace {

constexpr size_t kValuesShown = 16;

struct Output {
  const Tensor& tensor;
  std::vector<RankedClass> top;
  std::vector<double> values;  // Set if there are few, and they are not scores.
  std::string file;            // Empty if it was not saved.
};

struct Results {
  std::vector<Output> outputs;
  Labels labels;
  std::optional<std::vector<Detection>> boxes;    // Set if the network is a detector.
  std::optional<std::vector<LayerScore>> layers;  // Set if the layers were compared.
  Json sync;                                      // The cache syncs of the run itself.

  const LayerScore* FirstDeparture() const {
    if (!layers) return nullptr;
    const auto first = std::ranges::find_if(
        *layers, [](const LayerScore& layer) { return !layer.score.passed(); });
    return first == layers->end() ? nullptr : &*first;
  }
};

// Returns no values if the output has many, or has an integer that a double may not hold exactly.
std::vector<double> FewValues(const Tensor& tensor, ByteView data) {
  std::vector<double> values;
  for (size_t i = 0; tensor.elements() <= kValuesShown && i < tensor.elements(); ++i) {
    values.push_back(RealAt(tensor, data, i));
    if (tensor.integral() && std::abs(values.back()) >= 0x1p53) return {};
  }
  return values;
}

Labels ReadLabels(const std::string& path, const std::vector<size_t>& counts) {
  Require(!counts.empty(),
          "--labels needs a detector, or a model whose output is one vector of scores");
  const Bytes file = ReadFile(path);
  return WithContext(path, [&] { return ParseLabels(AsText(file), counts); });
}

// `image` is set if the input is an image.
void Interpret(const Options& options, const Network& network, const std::optional<Image>& image,
               const std::optional<Detector>& detector, const std::vector<Tensor>& tensors,
               const std::vector<Bytes>& data, Results& results) {
  if (!options.labels.empty()) {
    results.labels = ReadLabels(
        options.labels, detector ? std::vector{detector->Classes(data)} : ClassCounts(tensors));
  }
  const bool alone = std::ranges::count(tensors, false, &Tensor::integral) == 1;
  for (size_t i = 0; i < tensors.size(); ++i) {
    Output& output = results.outputs.emplace_back(Output{tensors[i]});
    if (detector) continue;
    output.top = TopClasses(tensors[i], data[i], results.labels, alone);
    if (output.top.empty()) output.values = FewValues(tensors[i], data[i]);
  }
  if (!detector) return;
  results.boxes = detector->Decode(data, options.threshold);
  if (image && network.preprocessing().letterbox) {
    const ImageShape shape = *ImageShapeOf(network.inputs()[0]);
    MapToImage(*results.boxes, shape, AreaOf(*image, shape, network.preprocessing()));
  }
}

void Save(const Options& options, std::vector<Bytes> data, std::optional<Image> image,
          Results& results) {
  std::vector<OutputFile> files;
  for (size_t i = 0; !options.output_dir.empty() && i < data.size(); ++i) {
    Output& output = results.outputs[i];
    output.file = std::filesystem::path(options.output_dir) / fmt::format("output_{}.npy", i);
    data[i] = EncodeNpy(output.tensor, data[i]);
    files.push_back({output.file, data[i]});
  }
  Bytes drawing;
  if (!options.draw.empty()) {
    Draw(*image, *results.boxes, results.labels);
    drawing = EncodeImage(options.draw, *image);
    files.push_back({options.draw, drawing});
  }
  WriteFiles(files, options.output_dir);
}

std::set<int> CoresUsed(const Session& session) {
  std::set<int> cores;
  for (const JobResult& job : session.jobs()) cores.insert(job.core);
  return cores;
}

size_t NpuOperators(const Session& session) {
  const std::vector<Placement>& placements = session.program().placements;
  return std::count_if(placements.begin(), placements.end(), std::mem_fn(&Placement::on_npu));
}

void PrintRunAsJson(const DeviceInfo& device, const Session& session, const Results& results) {
  Json json{{"device", device.name},
            {"simulated", device.is_sim},
            {"cores", CoresUsed(session)},
            {"submits", session.jobs().size()},
            {"npu_operators", NpuOperators(session)},
            {"cpu_operators", session.program().placements.size() - NpuOperators(session)},
            {"sync", results.sync},
            {"outputs", Json::array()}};
  for (const Output& output : results.outputs) {
    Json entry = TensorJson(output.tensor);
    if (!output.file.empty()) entry["file"] = output.file;
    for (const double value : output.values)
      entry["values"].push_back(output.tensor.integral() ? Json(std::llround(value)) : Json(value));
    for (const RankedClass& ranked : output.top) {
      entry["top"].push_back({{"class", ranked.index}, {"score", ranked.score}});
      if (!ranked.label.empty()) entry["top"].back()["label"] = ranked.label;
    }
    json["outputs"].push_back(entry);
  }
  if (results.boxes) {
    json["detections"] = Json::array();
    for (const Detection& box : *results.boxes) {
      json["detections"].push_back({{"class", box.index},
                                    {"score", box.score},
                                    {"box", {box.left, box.top, box.right, box.bottom}}});
      if (!results.labels.empty())
        json["detections"].back()["label"] = Printable(results.labels[box.index]);
    }
  }
  if (results.layers) {
    const LayerScore* const first = results.FirstDeparture();
    json["compared_layers"] = results.layers->size();
    json["first_departure"] = first == nullptr ? Json() : Json(first->op);
  }
  PrintJson(json);
}

void PrintBoxes(const std::vector<Detection>& boxes, const Labels& labels) {
  fmt::print("{} detection(s){}\n", boxes.size(),
             boxes.empty() ? "" : ", with left, top, right and bottom as fractions of the image");
  Table table;
  for (const Detection& box : boxes) {
    table.push_back(
        {"", fmt::format("class {}", box.index), fmt::format("{:.4f}", box.score),
         fmt::format("{:.3f} {:.3f} {:.3f} {:.3f}", box.left, box.top, box.right, box.bottom),
         labels.empty() ? "" : labels[box.index]});
  }
  Print(table);
}

void PrintRunAsText(const DeviceInfo& device, const Session& session, const Results& results) {
  fmt::print("{} of {} operators ran on {}", NpuOperators(session),
             session.program().placements.size(), Printable(device.name));
  if (!session.jobs().empty()) {
    fmt::print(", core {}, in {} submit(s)", fmt::join(CoresUsed(session), " and "),
               session.jobs().size());
  }
  fmt::print("\n");
  for (size_t i = 0; i < results.outputs.size(); ++i) {
    const Output& output = results.outputs[i];
    fmt::print("output {}: {}{}{}\n", i, TensorText(output.tensor),
               output.file.empty() ? "" : ", saved as ", Printable(output.file));
    if (!output.values.empty())
      fmt::print("  {:.{}g}\n", fmt::join(output.values, " "), output.tensor.integral() ? 16 : 6);
    Table table;
    for (const RankedClass& ranked : output.top) {
      table.push_back({"", fmt::format("class {}", ranked.index),
                       fmt::format("{:.4f}", ranked.score), ranked.label});
    }
    Print(table);
  }
  if (results.boxes) PrintBoxes(*results.boxes, results.labels);
  if (const LayerScore* first = results.FirstDeparture()) {
    const Placement& placement = session.program().placements[first->op];
    fmt::print("operator {} ({}, writing '{}') is the first to depart from the CPU reference: {}\n",
               first->op, placement.name, session.program().tensors[placement.output].name,
               first->score.Summary());
  } else if (results.layers) {
    int most = 1;
    for (const LayerScore& layer : *results.layers)
      most = std::max(most, layer.score.LargestDifference());
    fmt::print("all {} quantised layers are within {} of the CPU reference\n",
               results.layers->size(), most);
  }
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
  Session session(network.model(), options.core);
  const Program& program = session.program();
  const std::vector<Tensor> tensors = Select(program.tensors, program.outputs);
  const std::optional<Detector> detector = Detector::Recognise(program);
  Require(detector || options.draw.empty(), "--draw needs an SSD or YOLO detector");
  Results results;
  NoteDeclined(program);

  const Syncing& syncing = device->syncing();
  const SyncCounters before[] = {syncing.counters(Syncing::kToHost),
                                 syncing.counters(Syncing::kToDevice)};
  if (compared != nullptr) {
    results.layers = ScoreLayers(*compared, session, {inputs}, ProgressLine("comparing"));
    Require(!results.layers->empty(), "{} has no quantised layer to compare", options.model);
  }
  std::vector<Bytes> data = compared == nullptr ? session.Run(inputs) : std::vector<Bytes>();
  for (const auto way : {Syncing::kToHost, Syncing::kToDevice}) {
    const SyncCounters used = syncing.counters(way) - before[way];
    results.sync[way == Syncing::kToHost ? "to_cpu" : "to_npu"] = {
        {"calls", used.calls}, {"bytes", used.bytes}, {"nanoseconds", used.nanoseconds}};
  }
  if (compared != nullptr) {
    for (const TensorId id : program.outputs) data.push_back(session.ReadTensor(id));
  }
  Interpret(options, network, image, detector, tensors, data, results);
  Save(options, std::move(data), std::move(image), results);
  (options.json ? PrintRunAsJson : PrintRunAsText)(device->info(), session, results);
  return results.FirstDeparture() == nullptr ? kExitDone : kExitFailed;
}

}  // namespace rocket::cli
