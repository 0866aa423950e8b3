// SPDX-License-Identifier: MIT
// The calls that open a model, give it inputs, run it and fetch its outputs.
#include "userspace/api/rknn/context.h"

namespace rocket::rknn_api {
namespace {

void NewContext(std::shared_ptr<Network> network, rknn_context& place) {
  const Handle handle = NewHandle();
  Contexts().Add(handle, std::make_shared<Context>(std::move(network), handle));
  place = handle;
}

// Many programs leave every index at 0, and mean the items in order.
template <typename Item>
uint32_t IndexOf(std::span<Item> items, size_t position) {
  return std::ranges::any_of(items, &Item::index) ? items[position].index : position;
}

Shape ShapeIn(const rknn_tensor_attr& given) {
  Require(given.n_dims <= RKNN_MAX_DIMS, "a shape has {} axes, which is past the limit of {}",
          given.n_dims, RKNN_MAX_DIMS);
  const Shape shape = Transformed(std::span(given.dims, given.n_dims), ToSize);
  return NumberIn(given.fmt) == RKNN_TENSOR_NCHW ? shape : ToChannelsFirst(shape);
}

int SetShapes(const char* call, rknn_context handle, uint32_t count,
              const rknn_tensor_attr* first) {
  return Guard(call, RKNN_ERR_PARAM_INVALID, [&] {
    const LockedContext context(handle);
    const std::span given(&Given(first, "the shape"), count);
    std::vector<Shape> shapes;
    while (shapes.size() < context->input_count())
      shapes.push_back(context->input(shapes.size()).tensor.shape);
    for (size_t i = 0; i < given.size(); ++i) {
      context->input(IndexOf(given, i));
      shapes[IndexOf(given, i)] = ShapeIn(given[i]);
    }
    context->SetShapes(shapes);
  });
}

void SetInput(Context& context, uint32_t index, const rknn_input& given) {
  const Port& port = context.input(index);
  const Encoding native = port.EncodingOf(Port::View::kNative);
  const Encoding encoding = given.pass_through ? native
                                               : Encoding{TypeNumbered(NumberIn(given.type)),
                                                          port.LayoutOf(NumberIn(given.fmt))};
  port.RequireConvertible(encoding);
  // Some programs give the size with the rows' padding, though their rows have none. Anything
  // larger is a picture of another size.
  const size_t least = port.BytesOf(encoding),
               most = std::max(least, port.BytesOf({encoding.type,
                                                    port.EncodingOf(Port::View::kPlain).layout}));
  Require(given.size == least || given.size == most, "'{}' is {} of {}, which is {} bytes, not {}",
          port.tensor.name, Describe(ToChannelsLast(port.tensor.shape)), Name(encoding.type), least,
          given.size);
  context.SetInput(index, encoding,
                   {&Given(static_cast<const uint8_t*>(given.buf), "an input's buf"), least});
}

void GetOutput(Context& context, uint32_t index, rknn_output& wanted) {
  const Port& port = context.output(index);
  Encoding encoding = port.EncodingOf(Port::View::kPlain);
  if (wanted.want_float) encoding.type = DataType::kFloat32;
  const size_t size = port.BytesOf(encoding);
  Require(size <= (wanted.is_prealloc ? wanted.size : UINT32_MAX),
          "'{}' needs {} bytes, and its buf has {}", port.tensor.name, size, wanted.size);
  if (wanted.is_prealloc)
    return context.GetOutput(index, encoding,
                             {&Given(static_cast<uint8_t*>(wanted.buf), "an output's buf"), size});
  // Even an empty output gets an address of its own.
  Bytes bytes(std::max<size_t>(size, 1));
  context.GetOutput(index, encoding, bytes);
  wanted.buf = bytes.data();
  wanted.size = size;
  context.lent.emplace(wanted.buf, std::move(bytes));
}

// The attributes do not say whether they are an input's or an output's, but the name does.
bool NamesInput(Context& context, const rknn_tensor_attr& given) {
  const auto is = [&](const Port& port) {
    return port.tensor.name.substr(0, RKNN_MAX_NAME_LEN - 1) == TextIn(given.name);
  };
  if (given.index < context.input_count() && is(context.input(given.index))) return true;
  Require(given.index < context.output_count() && is(context.output(given.index)),
          "neither input nor output {} is named '{}'", given.index, TextIn(given.name));
  return false;
}

}  // namespace

extern "C" {

int rknn_init(rknn_context* context, void* model, uint32_t size, uint32_t flags,
              rknn_init_extend* /*extend*/) {
  return Guard(__func__, RKNN_ERR_MODEL_INVALID, [&] {
    constexpr uint32_t kKnown = 0x1ffff, kRefused = RKNN_FLAG_SHARE_WEIGHT_MEM |
                                                    RKNN_FLAG_FENCE_IN_OUTSIDE |
                                                    RKNN_FLAG_FENCE_OUT_OUTSIDE;
    Given(context, "the place for the context") = 0;
    const char& first = Given(static_cast<const char*>(model), "the model");
    if (const uint32_t refused = flags & (kRefused | ~kKnown); refused != 0)
      throw CodedError(RKNN_ERR_PARAM_INVALID,
                       fmt::format("the flags {:#x} are not supported", refused));
    NewContext(std::make_shared<Network>(
                   size == 0 ? SourceFile(std::string(&first))
                             : SourceFile(SharedBytes(ToBytes(std::string_view(&first, size))))),
               *context);
  });
}

int rknn_dup_context(rknn_context* original, rknn_context* copy) {
  return Guard(__func__, RKNN_ERR_MODEL_INVALID, [&] {
    NewContext(Contexts().Find(Given(original, "the context"))->network(),
               Given(copy, "the place for the copy"));
  });
}

int rknn_destroy(rknn_context context) {
  return Guard(__func__, RKNN_ERR_CTX_INVALID, [&] { Contexts().Remove(context); });
}

int rknn_set_core_mask(rknn_context context, rknn_core_mask mask) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID,
               [&] { LockedContext(context)->SetCoreMask(NumberIn(mask)); });
}

int rknn_set_batch_core_num(rknn_context context, int cores) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] {
    Require(cores > 0, "{} is no number of cores", cores);
    LockedContext(context)->SetCoreMask(cores > 1 ? RKNN_NPU_CORE_ALL : RKNN_NPU_CORE_AUTO);
  });
}

int rknn_set_input_shapes(rknn_context context, uint32_t count, rknn_tensor_attr shapes[]) {
  return SetShapes(__func__, context, count, shapes);
}

int rknn_set_input_shape(rknn_context context, rknn_tensor_attr* shape) {
  return SetShapes(__func__, context, 1, shape);
}

int rknn_inputs_set(rknn_context context, uint32_t count, rknn_input inputs[]) {
  return Guard(__func__, RKNN_ERR_INPUT_INVALID, [&] {
    const LockedContext locked(context);
    const std::span given(&Given(inputs, "the list of inputs"), count);
    for (size_t i = 0; i < count; ++i) SetInput(*locked, IndexOf(given, i), given[i]);
  });
}

int rknn_run(rknn_context context, rknn_run_extend* extend) {
  return Guard(__func__, RKNN_ERR_INPUT_INVALID, [&] {
    const LockedContext locked(context);
    locked->Run();
    if (extend != nullptr) extend->frame_id = locked->runs();
  });
}

int rknn_wait(rknn_context context, rknn_run_extend* /*extend*/) {
  return Guard(__func__, RKNN_ERR_CTX_INVALID, [&] { const LockedContext locked(context); });
}

int rknn_outputs_get(rknn_context context, uint32_t count, rknn_output outputs[],
                     rknn_output_extend* extend) {
  return Guard(__func__, RKNN_ERR_OUTPUT_INVALID, [&] {
    const LockedContext locked(context);
    const std::span wanted(&Given(outputs, "the list of outputs"), count);
    for (size_t i = 0; i < count; ++i) GetOutput(*locked, IndexOf(wanted, i), wanted[i]);
    if (extend != nullptr) extend->frame_id = locked->runs();
  });
}

int rknn_outputs_release(rknn_context context, uint32_t count, rknn_output outputs[]) {
  return Guard(__func__, RKNN_ERR_OUTPUT_INVALID, [&] {
    const LockedContext locked(context);
    for (rknn_output& output : std::span(&Given(outputs, "the list of outputs"), count)) {
      if (!output.is_prealloc && locked->lent.erase(output.buf) > 0) output.buf = nullptr;
    }
  });
}

int rknn_set_io_mem(rknn_context context, rknn_tensor_mem* memory, rknn_tensor_attr* tensor) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] {
    const LockedContext locked(context);
    const rknn_tensor_attr& given = Given(tensor, "the tensor");
    const bool is_input = NamesInput(*locked, given);
    const Port& port = is_input ? locked->input(given.index) : locked->output(given.index);
    locked->Bind(
        is_input, given.index, Memory::Find(memory),
        is_input && given.pass_through
            ? port.EncodingOf(Port::View::kNative)
            : Encoding{TypeNumbered(NumberIn(given.type)),
                       port.LayoutOf(NumberIn(given.fmt), given.w_stride, given.h_stride)});
  });
}
}

}  // namespace rocket::rknn_api
