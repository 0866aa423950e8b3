// SPDX-License-Identifier: MIT
#include "userspace/api/c/rocket_npu.h"

#include <algorithm>
#include <mutex>

#include "userspace/api/c/handles.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/device/open.h"
#include "userspace/ir/validate.h"
#include "userspace/runtime/pipeline.h"

struct rocket_results {
  std::vector<rocket::Tensor> outputs;
  std::vector<rocket_tensor> tensors;  // They point into `outputs`.
  std::vector<rocket::Bytes> data;
};

struct rocket_pipeline {
  rocket_pipeline(rocket_model of, size_t depth)
      : model(std::move(of)),
        pipeline(std::make_unique<rocket::Pipeline>(model.loaded.Get(), depth), "pipeline") {}

  rocket_model model;
  rocket::PerProcess<rocket::Pipeline> pipeline;
};

namespace {

using rocket::Bytes;
using rocket::Require;
using rocket::c_api::Choice;
using rocket::c_api::CoreOf;
using rocket::c_api::Create;
using rocket::c_api::Guard;
using rocket::c_api::RequireKnownSizes;
using rocket::c_api::RequireTensor;

rocket_tensor Describe(const rocket::Tensor& tensor) {
  constexpr rocket_type kTypes[] = {ROCKET_INT8,  ROCKET_UINT8,   ROCKET_INT32,  ROCKET_FLOAT32,
                                    ROCKET_INT64, ROCKET_FLOAT64, ROCKET_BOOL,   ROCKET_FLOAT16,
                                    ROCKET_INT16, ROCKET_UINT16,  ROCKET_UINT32, ROCKET_UINT64};
  const bool scaled = (tensor.quantised() || tensor.type == rocket::DataType::kInt16) &&
                      !tensor.quantization.scales.empty();
  return {tensor.name.c_str(),
          kTypes[static_cast<int>(tensor.type)],
          tensor.shape.size(),
          tensor.shape.data(),
          tensor.bytes(),
          scaled ? tensor.quantization.scale() : 0,
          scaled ? tensor.quantization.zero_point() : 0};
}

// Describes a tensor whose size is not known before a run.
rocket_tensor DescribeOpen(const rocket::Tensor& tensor) {
  rocket_tensor described = Describe(tensor);
  described.bytes = 0;
  return described;
}

size_t SizeOf(const rocket_tensor* tensor) { return tensor == nullptr ? 0 : tensor->bytes; }

rocket_model_options Complete(const rocket_model_options* given) {
  if (given == nullptr) return {};
  const rocket_model_options options = rocket::c_api::Complete(*given);
  Require(options.shape_count == 0 || options.shapes != nullptr, "the shapes are NULL");
  Require(options.sample_count == 0 || options.get_sample != nullptr, "get_sample is NULL");
  return options;
}

// Returns the report.
std::string Calibrate(rocket::Model& model, const rocket_model_options& options) {
  const std::vector<rocket::Tensor>& tensors = model.inputs();
  const auto get = [&](size_t sample) {
    std::vector<Bytes> inputs;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const rocket_tensor tensor = Describe(tensors[i]);
      Require(options.get_sample(options.user, sample, i, &tensor,
                                 inputs.emplace_back(tensor.bytes).data()) == 0,
              "sample {} could not be had", sample);
    }
    return inputs;
  };
  return rocket::Join(model.Calibrate({options.sample_count, get}), "\n");
}

rocket::SourceFile FileAt(const char* path) {
  Require(path != nullptr, "the model's path is NULL");
  return rocket::SourceFile(path);
}

rocket_model WithPorts(rocket_model model) {
  const rocket::Model& loaded = model.loaded.original();
  if (loaded.deferred()) {
    model.inputs = Transformed(loaded.inputs(), loaded.has_sizes() ? Describe : DescribeOpen);
    model.outputs = Transformed(loaded.outputs(), DescribeOpen);
    return model;
  }
  const rocket::Program& program = model.loaded.program();
  const auto describe = [&](int id) { return Describe(program.tensors[id]); };
  model.inputs = rocket::Transformed(program.inputs, describe);
  model.outputs = rocket::Transformed(program.outputs, describe);
  return model;
}

rocket_model Open(rocket::SourceFile file, const rocket_model_options& options) {
  rocket::ImportOptions import{.signature = options.signature == nullptr ? "" : options.signature,
                               .float16_ports = options.float16_ports != 0};
  for (const char* shape : std::span(options.shapes, options.shape_count)) {
    Require(shape != nullptr, "a shape is NULL");
    import.AddShape(shape);
  }
  const rocket::CompileOptions compile{
      .reuse_memory = true,
      .norm_form = static_cast<rocket::NormForm>(Choice(options.norm, 3, "form of norm")),
      .half_products = options.no_fp16 == 0,
      .cores = static_cast<rocket::Cores>(Choice(options.cores, 3, "use of the cores"))};
  // A zero among the options means that the caller made no choice.
  rocket::Choices asked = ChoicesOf(compile);
  for (const std::string& usual : rocket::ChoicesOf({})) std::erase(asked, usual);
  const rocket::InheritedDevice device(
      rocket::OpenDevice(options.device == nullptr ? "" : options.device));
  auto opened = std::make_unique<rocket::Model>(std::move(file), import, compile, asked,
                                                options.sample_count > 0 ? nullptr : &device.Get());
  const std::string calibration = options.sample_count > 0 ? Calibrate(*opened, options) : "";
  return WithPorts({{device}, {device, std::move(opened)}, {}, {}, calibration});
}

// Checks the inputs. The views last until the thread's next call.
std::span<const rocket::ByteView> ViewsOf(const rocket_model& model, const rocket_input* inputs,
                                          size_t count) {
  Require(count == model.inputs.size(), "the model has {} input(s), not {}", model.inputs.size(),
          count);
  Require(inputs != nullptr || count == 0, "a list of tensors is NULL");
  thread_local std::vector<rocket::ByteView> views;
  views.clear();
  for (size_t i = 0; i < count; ++i) {
    RequireTensor("input", i, &model.inputs[i], inputs[i].data, inputs[i].size);
    views.emplace_back(static_cast<const uint8_t*>(inputs[i].data), inputs[i].size);
  }
  return views;
}

void RequireOutputs(const rocket_model& model, const rocket_output* outputs, size_t count) {
  Require(count == model.outputs.size(), "the model has {} output(s), not {}", model.outputs.size(),
          count);
  Require(outputs != nullptr, "a list of tensors is NULL");
  for (size_t i = 0; i < count; ++i)
    RequireTensor("output", i, &model.outputs[i], outputs[i].data, outputs[i].size);
}

void Deliver(std::span<const rocket::ByteView> views, const rocket_output* outputs) {
  for (size_t i = 0; i < views.size(); ++i) rocket::CopyBytes(views[i], outputs[i].data);
}

}  // namespace

const char* rocket_last_error() { return rocket::c_api::last_error.c_str(); }

rocket_status rocket_model_open(const char* path, const rocket_model_options* options,
                                rocket_model** model) {
  return Create("model", model,
                [&] { return new rocket_model(Open(FileAt(path), Complete(options))); });
}

rocket_status rocket_model_open_memory(const void* data, size_t size,
                                       const rocket_model_options* options, rocket_model** model) {
  return Create("model", model, [&] {
    Require(data != nullptr || size == 0, "the model's data is NULL");
    // The memory is only borrowed, since a loaded Model keeps no view of it.
    const rocket::SharedBytes borrowed(nullptr, {static_cast<const uint8_t*>(data), size});
    return new rocket_model(Open(rocket::SourceFile(borrowed), Complete(options)));
  });
}

rocket_status rocket_model_spread(const rocket_model* model, rocket_model** spread) {
  return Create("model", spread, [&] {
    Require(model != nullptr, "the model is NULL");
    return new rocket_model(
        WithPorts({model->on, model->loaded.Spread(), {}, {}, model->calibration}));
  });
}

void rocket_model_close(rocket_model* model) { delete model; }

const rocket_tensor* rocket_model_input(const rocket_model* model, size_t index) {
  return model != nullptr && index < model->inputs.size() ? &model->inputs[index] : nullptr;
}

const rocket_tensor* rocket_model_output(const rocket_model* model, size_t index) {
  return model != nullptr && index < model->outputs.size() ? &model->outputs[index] : nullptr;
}

int rocket_model_resizable(const rocket_model* model) {
  return model != nullptr && model->loaded.original().resizable();
}

double rocket_model_npu_share(const rocket_model* model) {
  if (model == nullptr) return 0;
  // A forked child's runs count in its own Model, which it may fail to get.
  double share = model->loaded.original().NpuShare();
  if (model->loaded.original().deferred()) Guard([&] { share = model->loaded.Get().NpuShare(); });
  return share;
}

const char* rocket_model_warning(const rocket_model* model, size_t index) {
  if (model == nullptr || model->loaded.original().deferred() ||
      index >= model->loaded.program().warnings.size())
    return nullptr;
  return model->loaded.program().warnings[index].c_str();
}

const char* rocket_model_calibration(const rocket_model* model) {
  return model == nullptr ? "" : model->calibration.c_str();
}

rocket_device* rocket_model_device(const rocket_model* model) {
  return model == nullptr ? nullptr : const_cast<rocket_device*>(&model->on);
}

rocket_status rocket_session_create(const rocket_model* model, int core, rocket_session** session) {
  return Create("session", session, [&] {
    Require(model != nullptr, "the model is NULL");
    return new rocket_session(*model, CoreOf(core));
  });
}

rocket_status rocket_session_open(const char* model_path, const char* device, int core,
                                  rocket_session** session) {
  return Create("session", session, [&] {
    return new rocket_session(Open(FileAt(model_path), {.device = device}), CoreOf(core));
  });
}

void rocket_session_close(rocket_session* session) { delete session; }

const rocket_model* rocket_session_model(const rocket_session* session) {
  return session == nullptr ? nullptr : &session->model;
}

rocket_status rocket_session_infer(rocket_session* session, const rocket_input* inputs,
                                   size_t input_count, const rocket_output* outputs,
                                   size_t output_count) {
  return Guard([&] {
    Require(session != nullptr, "the session is NULL");
    const rocket_model& model = session->model;
    RequireKnownSizes(model);
    Require(input_count == model.inputs.size() && output_count == model.outputs.size(),
            "the model has {} input(s) and {} output(s), not {} and {}", model.inputs.size(),
            model.outputs.size(), input_count, output_count);
    const auto views = ViewsOf(model, inputs, input_count);
    RequireOutputs(model, outputs, output_count);
    rocket_session::State& state = session->state.Get();
    const std::lock_guard lock(state.mutex);
    Deliver(state.session.Run(views), outputs);
  });
}

rocket_status rocket_session_infer_arrays(rocket_session* session, const rocket_array* inputs,
                                          size_t count, rocket_results** results) {
  return Create("results", results, [&] {
    Require(session != nullptr, "the session is NULL");
    Require(inputs != nullptr || count == 0, "a list of tensors is NULL");
    Require(count == session->model.inputs.size(), "the model has {} input(s), not {}",
            session->model.inputs.size(), count);
    std::vector<rocket::ByteView> views;
    std::vector<rocket::Shape> shapes;
    for (const auto& [data, size, rank, shape] : std::span(inputs, count)) {
      Require(data != nullptr || size == 0, "the data of input {} is NULL", views.size());
      Require(shape != nullptr || rank == 0, "the shape of input {} is NULL", views.size());
      Require(rank <= rocket::kMaxRank, "a shape has more than {} dimensions", rocket::kMaxRank);
      views.emplace_back(static_cast<const uint8_t*>(data), size);
      shapes.emplace_back(shape, shape + rank);
    }
    auto made = std::make_unique<rocket_results>();
    rocket_session::State& state = session->state.Get();
    const std::lock_guard lock(state.mutex);
    made->data =
        rocket::Transformed(state.session.Run(views, shapes), rocket::ToBytes<rocket::ByteView>);
    made->outputs = state.session.outputs();
    made->tensors = Transformed(made->outputs, Describe);
    return made.release();
  });
}

void rocket_results_close(rocket_results* results) { delete results; }

const rocket_tensor* rocket_results_tensor(const rocket_results* results, size_t index) {
  return results != nullptr && index < results->data.size() ? &results->tensors[index] : nullptr;
}

const void* rocket_results_data(const rocket_results* results, size_t index) {
  return results != nullptr && index < results->data.size() ? results->data[index].data() : nullptr;
}

size_t rocket_session_input_size(const rocket_session* session, size_t index) {
  return SizeOf(rocket_model_input(rocket_session_model(session), index));
}

size_t rocket_session_output_size(const rocket_session* session, size_t index) {
  return SizeOf(rocket_model_output(rocket_session_model(session), index));
}

rocket_status rocket_pipeline_create(const rocket_model* model, size_t depth,
                                     rocket_pipeline** pipeline) {
  return Create("pipeline", pipeline, [&] {
    Require(model != nullptr, "the model is NULL");
    RequireKnownSizes(*model);
    return new rocket_pipeline(*model, depth);
  });
}

void rocket_pipeline_close(rocket_pipeline* pipeline) { delete pipeline; }

rocket_status rocket_pipeline_push(rocket_pipeline* pipeline, const rocket_input* inputs,
                                   size_t count) {
  return Guard([&] {
    Require(pipeline != nullptr, "the pipeline is NULL");
    pipeline->pipeline.Get().Push(ViewsOf(pipeline->model, inputs, count));
  });
}

rocket_status rocket_pipeline_pop(rocket_pipeline* pipeline, const rocket_output* outputs,
                                  size_t count) {
  return Guard([&] {
    Require(pipeline != nullptr, "the pipeline is NULL");
    RequireOutputs(pipeline->model, outputs, count);
    pipeline->pipeline.Get().Pop(
        [&](std::span<const rocket::ByteView> views) { Deliver(views, outputs); });
  });
}
