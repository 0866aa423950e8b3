// SPDX-License-Identifier: MIT
#include "tools/cli/serve/detector.h"

#include <algorithm>

namespace rocket::cli {
namespace {

// While one frame of a core is on the NPU, the CPU prepares or decodes another.
constexpr size_t kThreadsForEachCore = 2;
// These are Frigate's own rules for boxes that overlap.
constexpr double kFrigateOverlap = 0.4;

// Returns the frame in the type of the model's input.
Tensor FittedImage(const Tensor& frame, const Tensor& input) {
  Tensor image{input.name, input.type, frame.shape, input.quantization, frame.data};
  if (frame.type == input.type) return image;
  Require(IsEightBit(input.type) && (frame.type == DataType::kUint8 || input.quantised()),
          "the model takes {}, but the frame is {}; change input_dtype in Frigate's configuration",
          Name(input.type), Name(frame.type));
  image.data = frame.type == DataType::kUint8
                   ? Generate(image, [&](size_t i) { return frame.data[i] - 128; })
                   : Generate(image, [&](size_t i) { return Load<float>(frame.data, 4 * i); });
  return image;
}

// D-FINE scales its boxes by the sizes that it is given. Exports differ in whether the width or the
// height comes first, which does not matter if the two are the same.
Tensor TargetSizes(const Tensor& image, Tensor input) {
  input.shape = {1, 2};
  input.data = Generate(input, [&](size_t) { return 1.0 * std::ranges::max(image.shape); });
  return input;
}

}  // namespace

Detector::Detector(Device& device, const Options& options, JobCounts& jobs, SharedBytes file)
    : options_(options), jobs_(jobs) {
  const std::vector<int> cores = options.core ? std::vector{*options.core} : device.info().cores;
  const size_t files = device.info().parallel_files;
  for (size_t i = 0; i < kThreadsForEachCore * std::max(cores.size(), files); ++i) {
    Lane& lane = lanes_.emplace_back();
    lane.core = cores.empty() ? options.core : cores[i % cores.size()];
    lane.copy = i % files;
  }
  threads_.emplace_back([this, &device, contents = std::move(file)]() mutable {
    Load(device, std::move(contents));
    Serve();
  });
  while (threads_.size() < lanes_.size()) threads_.emplace_back(&Detector::Serve, this);
}

Detector::~Detector() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Detector::Confirm(Done done) { Queue({std::nullopt, std::move(done)}); }

void Detector::Detect(Frame frame, Done done) { Queue({std::move(frame), std::move(done)}); }

bool Detector::idle() const {
  const std::lock_guard lock(mutex_);
  return load_error_ && queue_.empty() && std::ranges::none_of(lanes_, &Lane::busy);
}

bool Detector::failed() const {
  const std::lock_guard lock(mutex_);
  return !load_error_.value_or("").empty();
}

// Returns a free lane of the core that has the least to do. The caller holds the lock.
Detector::Lane& Detector::FreeLane() {
  const auto load = [&](const Lane& lane) {
    const auto competes = [&](const Lane& other) {
      return other.busy && other.core == lane.core && other.copy == lane.copy;
    };
    return std::pair(lane.busy, std::ranges::count_if(lanes_, competes));
  };
  return *std::ranges::min_element(lanes_, {}, load);
}

void Detector::Queue(Work work) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(work));
  changed_.notify_one();
}

void Detector::Load(Device& device, SharedBytes file) {
  std::string failure;
  try {
    const bool shares = !options_.core && device.info().cores.size() > 1;
    model_.emplace(
        SourceFile(std::move(file)), ImportOptions(),
        CompileOptions{.reuse_memory = true, .cores = shares ? Cores::kFrames : Cores::kOne},
        Choices(), &device);
    const size_t inputs = model_->inputs().size();
    Require(inputs == 1 || inputs == 2,
            "a detector takes an image and perhaps its size, not {} inputs", inputs);
    model_->Load(device);
    copies_.emplace(*model_, lanes_.size());
  } catch (const std::exception& error) {
    failure = error.what();
    model_.reset();
  }
  const std::lock_guard lock(mutex_);
  load_error_ = failure;
  changed_.notify_all();
}

void Detector::Serve() {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, [&] { return closing_ || (load_error_ && !queue_.empty()); }),
         !closing_) {
    Work work = std::move(queue_.front());
    queue_.pop_front();
    std::string error = load_error_.value_or(""), reply = EncodeLoading(error);
    Lane& lane = FreeLane();
    lane.busy = true;
    lock.unlock();
    try {
      if (work.frame) reply = Infer(lane, *work.frame);
    } catch (const std::exception& failure) {
      error = failure.what();
      reply = EncodeError(error);
    }
    lock.lock();
    lane.busy = false;
    work.done(std::move(reply), error);
  }
}

std::string Detector::Infer(Lane& lane, const Frame& frame) const {
  Require(model_.has_value(), "the model could not be loaded");
  const std::vector<Tensor>& ports = model_->inputs();
  Require(
      model_->resizable() || frame.image.shape == ports[0].shape,
      "the model takes {}, but the frame is {}; change width, height or input_tensor in Frigate's "
      "configuration",
      Describe(ports[0].shape), Describe(frame.image.shape));
  Inference run{{FittedImage(frame.image, ports[0])}};
  if (ports.size() == 2) run.inputs.push_back(TargetSizes(frame.image, ports[1]));
  ModelSession& session = lane.session
                              ? *lane.session
                              : lane.session.emplace(copies_.value().For(lane.copy), lane.core);
  const auto data =
      Transformed(run.inputs, [](const Tensor& input) -> ByteView { return input.data; });
  const std::vector<ByteView>& results = session.Run(data, Transformed(run.inputs, &Tensor::shape));
  for (const Session* stage : session.stages()) {
    for (const JobResult& job : stage->jobs()) {
      if (jobs_.contains(job.core)) ++jobs_.at(job.core);
    }
  }
  run.outputs = session.outputs();
  for (size_t i = 0; i < results.size(); ++i) run.outputs[i].data = {nullptr, results[i]};
  run.detect = FindDetect(session.stages().back()->program());
  const Filter filter{options_.threshold, kFrigateOverlap, true};
  return EncodeDetections(DecodeDetections(frame.model_type, run, filter).boxes);
}

}  // namespace rocket::cli
