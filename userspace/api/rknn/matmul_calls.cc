// SPDX-License-Identifier: MIT
// The calls of rknn_matmul_api.h.
#include "userspace/api/rknn/matmul.h"

namespace rocket::rknn_api {
namespace {

// It is never freed, since a program may call the API while its own statics are destroyed.
Table<Handle, Matmul>& Matmuls() {
  static auto* const table = new Table<Handle, Matmul>("matmul", RKNN_ERR_CTX_INVALID);
  return *table;
}

template <typename Body>
int WithMatmul(const char* call, rknn_matmul_ctx handle, Body body) {
  return Guard(call, RKNN_ERR_PARAM_INVALID, [&] {
    const std::shared_ptr<Matmul> matmul = Matmuls().Find(handle);
    const std::lock_guard lock(matmul->mutex);
    body(*matmul);
  });
}

void NewMatmul(rknn_matmul_ctx* place, const rknn_matmul_info& info,
               std::span<const rknn_matmul_shape> shapes, rknn_matmul_io_attr* operands) {
  Given(place, "the place for the matmul") = 0;
  Given(operands, "the place for the operands");
  const Handle handle = NewHandle();
  const auto matmul =
      std::make_shared<Matmul>(info, std::vector(shapes.begin(), shapes.end()), handle);
  for (size_t i = 0; i < shapes.size(); ++i) operands[i] = matmul->Operands(shapes[i]);
  Matmuls().Add(handle, matmul);
  *place = handle;
}

}  // namespace

extern "C" {

int rknn_matmul_create(rknn_matmul_ctx* context, rknn_matmul_info* info,
                       rknn_matmul_io_attr* operands) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] {
    const rknn_matmul_info& given = Given(info, "the info");
    const rknn_matmul_shape shape{given.M, given.K, given.N};
    NewMatmul(context, given, {&shape, 1}, operands);
  });
}

int rknn_matmul_create_dynamic_shape(rknn_matmul_ctx* context, rknn_matmul_info* info, int count,
                                     rknn_matmul_shape shapes[], rknn_matmul_io_attr operands[]) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] {
    Require(count > 0, "it has no shape");
    NewMatmul(context, Given(info, "the info"),
              std::span(&Given(shapes, "the list of shapes"), count), operands);
  });
}

int rknn_matmul_set_dynamic_shape(rknn_matmul_ctx context, rknn_matmul_shape* shape) {
  return WithMatmul(__func__, context,
                    [&](Matmul& matmul) { matmul.SetShape(Given(shape, "the shape")); });
}

int rknn_matmul_destroy(rknn_matmul_ctx context) {
  return Guard(__func__, RKNN_ERR_CTX_INVALID, [&] { Matmuls().Remove(context); });
}

int rknn_matmul_set_io_mem(rknn_matmul_ctx context, rknn_tensor_mem* memory,
                           rknn_matmul_tensor_attr* operand) {
  return WithMatmul(__func__, context, [&](Matmul& matmul) {
    matmul.Bind(TextIn(Given(operand, "the operand").name), Memory::Find(memory));
  });
}

int rknn_matmul_set_core_mask(rknn_matmul_ctx context, rknn_core_mask mask) {
  return WithMatmul(__func__, context, [&](Matmul& matmul) { matmul.SetCoreMask(NumberIn(mask)); });
}

int rknn_matmul_set_quant_params(rknn_matmul_ctx context, rknn_quant_params* parameters) {
  return WithMatmul(__func__, context, [&](Matmul& matmul) {
    const rknn_quant_params& given = Given(parameters, "the parameters");
    Require(given.scale_len > 0, "there is no scale");
    Quantization quantization{{&Given(given.scale, "the scale"), given.scale + given.scale_len}};
    if (given.zp != nullptr && given.zp_len > 0)
      quantization.zero_points.assign(given.zp, given.zp + given.zp_len);
    matmul.SetQuantization(TextIn(given.name), std::move(quantization));
  });
}

int rknn_matmul_run(rknn_matmul_ctx context) {
  return WithMatmul(__func__, context, [](Matmul& matmul) { matmul.Run(); });
}

int rknn_B_normal_layout_to_native_layout(void* normal, void* native, int K, int N,
                                          rknn_matmul_info* info) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] {
    const DataType type = TypesOf(Given(info, "the info"))[1];
    const NativeLayout layout(type, K, N);
    const size_t bytes = SizeOf(type);
    const uint8_t* in = &Given(static_cast<const uint8_t*>(normal), "the row-major matrix");
    uint8_t* const out = &Given(static_cast<uint8_t*>(native), "the place for the native matrix");
    Require(in != out, "it cannot work in place");
    for (int k = 0; k < K; ++k) {
      for (int n = 0; n < N; ++n, in += bytes)
        std::memcpy(out + layout.IndexOf(k, n) * bytes, in, bytes);
    }
  });
}
}

}  // namespace rocket::rknn_api
