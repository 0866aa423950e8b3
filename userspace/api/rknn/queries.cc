// SPDX-License-Identifier: MIT
#include "userspace/api/rknn/context.h"
#include "userspace/base/version.h"

namespace rocket::rknn_api {
namespace {

// Some programs look for this text in the library's file. The number is that of the API which the
// library follows. The pointer is volatile, so that the linker keeps the whole text.
const char* const volatile kBanner = "librknnrt version: 2.3.2 (rocket)";

// The caller's place for the answer to a query.
struct Answer {
  template <typename T>
  T& As() const {
    Require(size >= sizeof(T), "the answer needs {} bytes, not {}", sizeof(T), size);
    return Given(static_cast<T*>(place), "the place for the answer");
  }

  void* place;
  uint32_t size;
};

void DescribePort(Context& context, const Answer& answer, bool is_input, Port::View view) {
  auto& result = answer.As<rknn_tensor_attr>();
  result = (is_input ? context.input(result.index) : context.output(result.index))
               .Attributes(result.index, view);
}

void ListShapes(Context& context, rknn_input_range& range) {
  const Network& network = *context.network();
  context.input(range.index);
  Require(network.graph_count() > 1, "the model has no list of shapes");
  range.shape_number = network.graph_count();
  for (size_t graph = 0; graph < network.graph_count(); ++graph) {
    const rknn_tensor_attr one =
        network.InputPort(graph, range.index, {}).Attributes(range.index, Port::View::kPlain);
    std::ranges::copy(one.dims, range.dyn_range[graph]);
    std::ranges::copy(one.name, range.name);
    range.fmt = one.fmt;
    range.n_dims = one.n_dims;
  }
}

// It counts what the latest run has used.
rknn_mem_size MemoryOf(const Context& context) {
  uint64_t all = 0, activations = 0;
  for (const Session* stage : context.session().stages()) {
    if (stage == nullptr) continue;
    const Program& program = stage->program();
    for (const BufferPlan& buffer : program.buffers) all += buffer.size;
    activations += program.live_bytes;
  }
  return {static_cast<uint32_t>(all - activations), static_cast<uint32_t>(activations), all};
}

void Query(Context& context, uint32_t query, const Answer& answer) {
  using enum Port::View;
  switch (query) {
    case RKNN_QUERY_IN_OUT_NUM:
      answer.As<rknn_input_output_num>() = {static_cast<uint32_t>(context.input_count()),
                                            static_cast<uint32_t>(context.output_count())};
      return;
    case RKNN_QUERY_INPUT_ATTR:
    case RKNN_QUERY_CURRENT_INPUT_ATTR:
      return DescribePort(context, answer, true, kPlain);
    case RKNN_QUERY_OUTPUT_ATTR:
    case RKNN_QUERY_CURRENT_OUTPUT_ATTR:
      return DescribePort(context, answer, false, kPlain);
    case RKNN_QUERY_NATIVE_INPUT_ATTR:
    case RKNN_QUERY_CURRENT_NATIVE_INPUT_ATTR:
      return DescribePort(context, answer, true, kNative);
    case RKNN_QUERY_NATIVE_OUTPUT_ATTR:
    case RKNN_QUERY_CURRENT_NATIVE_OUTPUT_ATTR:
      return DescribePort(context, answer, false, kNative);
    case RKNN_QUERY_NATIVE_NHWC_INPUT_ATTR:
    case RKNN_QUERY_NATIVE_NHWC_OUTPUT_ATTR:
      return DescribePort(context, answer, query == RKNN_QUERY_NATIVE_NHWC_INPUT_ATTR,
                          kNativeChannelsLast);
    case RKNN_QUERY_INPUT_DYNAMIC_RANGE:
      return ListShapes(context, answer.As<rknn_input_range>());
    case RKNN_QUERY_PERF_RUN:
      answer.As<rknn_perf_run>() = {context.run_microseconds()};
      return;
    case RKNN_QUERY_SDK_VERSION:
      SetText(answer.As<rknn_sdk_version>().api_version, std::strpbrk(kBanner, "0123456789"));
      return SetText(answer.As<rknn_sdk_version>().drv_version, kVersion);
    case RKNN_QUERY_MEM_SIZE:
      answer.As<rknn_mem_size>() = MemoryOf(context);
      return;
    case RKNN_QUERY_PERF_DETAIL:
      Fail(ErrorKind::kUnsupported,
           "each layer's time is not supported here; rocket bench gives it");
    case RKNN_QUERY_CUSTOM_STRING:
      Fail(ErrorKind::kUnsupported,
           "the custom string is not supported, since its place in the file is not known");
    default:
      Fail(ErrorKind::kUnsupported, "the query {} is not supported", query);
  }
}

}  // namespace

extern "C" int rknn_query(rknn_context context, rknn_query_cmd query, void* answer, uint32_t size) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] {
    Query(*LockedContext(context), NumberIn(query), {answer, size});
  });
}

}  // namespace rocket::rknn_api
