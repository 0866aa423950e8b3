// SPDX-License-Identifier: MIT
// This compiles only if our declarations for the ABI that -DABI names are those of ggml's headers.
#include <ggml-backend-impl.h>

#include "userspace/api/ggml/ggml_abi.h"

namespace rocket::ggml {

constexpr Abi kAbi = Abi::ABI;
using OurType = BufferType<kAbi>;
using OurCalls = BufferCalls<kAbi>;
using OurBuffer = Buffer<kAbi>;

#define SAME(Ours, member, Theirs, theirs)                           \
  static_assert(offsetof(Ours, member) == offsetof(Theirs, theirs)); \
  static_assert(sizeof(Ours{}.member) == sizeof(Theirs{}.theirs));

static_assert(ApiVersionOf(kAbi) == GGML_BACKEND_API_VERSION);
static_assert(kFloat32 == GGML_TYPE_F32 && kFloat16 == GGML_TYPE_F16 && GGML_OP_NONE == 0);
static_assert(kComputeFlag == GGML_TENSOR_FLAG_COMPUTE);
static_assert(kWeightsUsage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
static_assert(kCpuDevice == GGML_BACKEND_DEVICE_TYPE_CPU);
static_assert(kAcceleratorDevice == GGML_BACKEND_DEVICE_TYPE_ACCEL);
static_assert(kSuccess == GGML_STATUS_SUCCESS && kFailed == GGML_STATUS_FAILED);
static_assert(sizeof(Tensor) == sizeof(ggml_tensor) &&
              sizeof(OurCalls) == sizeof(ggml_backend_buffer_i));
static_assert(sizeof(DeviceProperties) == sizeof(ggml_backend_dev_props));

SAME(Tensor, type, ggml_tensor, type)
SAME(Tensor, buffer, ggml_tensor, buffer)
SAME(Tensor, sizes, ggml_tensor, ne)
SAME(Tensor, strides, ggml_tensor, nb)
SAME(Tensor, op, ggml_tensor, op)
SAME(Tensor, flags, ggml_tensor, flags)
SAME(Tensor, sources, ggml_tensor, src)
SAME(Tensor, viewed, ggml_tensor, view_src)
SAME(Tensor, data, ggml_tensor, data)
SAME(Tensor, name, ggml_tensor, name)
SAME(TypeTraits, to_floats, ggml_type_traits, to_float)
SAME(DeviceProperties, name, ggml_backend_dev_props, name)
SAME(DeviceProperties, description, ggml_backend_dev_props, description)
SAME(DeviceProperties, type, ggml_backend_dev_props, type)
SAME(OurType, name, ggml_backend_buffer_type, iface.get_name)
SAME(OurType, allocate, ggml_backend_buffer_type, iface.alloc_buffer)
SAME(OurType, alignment, ggml_backend_buffer_type, iface.get_alignment)
SAME(OurType, is_host, ggml_backend_buffer_type, iface.is_host)
SAME(OurType, device, ggml_backend_buffer_type, device)
SAME(OurType, context, ggml_backend_buffer_type, context)
SAME(OurCalls, free, ggml_backend_buffer_i, free_buffer)
SAME(OurCalls, base, ggml_backend_buffer_i, get_base)
SAME(OurCalls, fill, ggml_backend_buffer_i, memset_tensor)
SAME(OurCalls, set, ggml_backend_buffer_i, set_tensor)
SAME(OurCalls, get, ggml_backend_buffer_i, get_tensor)
SAME(OurCalls, clear, ggml_backend_buffer_i, clear)
SAME(OurBuffer, type, ggml_backend_buffer, buft)
SAME(OurBuffer, context, ggml_backend_buffer, context)
SAME(OurBuffer, size, ggml_backend_buffer, size)
SAME(OurBuffer, usage, ggml_backend_buffer, usage)
SAME(Backend, guid, ggml_backend, guid)
SAME(Backend, name, ggml_backend, iface.get_name)
SAME(Backend, free, ggml_backend, iface.free)
SAME(Backend, compute, ggml_backend, iface.graph_compute)
SAME(Backend, device, ggml_backend, device)
SAME(Backend, context, ggml_backend, context)
SAME(Registration, api_version, ggml_backend_reg, api_version)
SAME(Registration, name, ggml_backend_reg, iface.get_name)
SAME(Registration, device_count, ggml_backend_reg, iface.get_device_count)
SAME(Registration, device, ggml_backend_reg, iface.get_device)
SAME(Registration, context, ggml_backend_reg, context)
SAME(Device, name, ggml_backend_device, iface.get_name)
SAME(Device, description, ggml_backend_device, iface.get_description)
SAME(Device, memory, ggml_backend_device, iface.get_memory)
SAME(Device, type, ggml_backend_device, iface.get_type)
SAME(Device, properties, ggml_backend_device, iface.get_props)
SAME(Device, start, ggml_backend_device, iface.init_backend)
SAME(Device, buffer_type, ggml_backend_device, iface.get_buffer_type)
SAME(Device, supports, ggml_backend_device, iface.supports_op)
SAME(Device, supports_buffers, ggml_backend_device, iface.supports_buft)
SAME(Device, registration, ggml_backend_device, reg)
SAME(Device, context, ggml_backend_device, context)
#if GGML_BACKEND_API_VERSION >= 3
SAME(DeviceProperties, maps_files, ggml_backend_dev_props, caps.mmap_support)
#endif

}  // namespace rocket::ggml
