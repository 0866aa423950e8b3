/* SPDX-License-Identifier: MIT */
/* The calls that programs make to Rockchip's runtime, as rocket's librknnrt.so provides them.
 *
 * The names, numbers and layouts are those that open programs use. Nothing here comes from
 * Rockchip's SDK, so a name that none of those programs uses may be missing. docs/rknn-api.md
 * says how each call behaves. A call that fails prints the reason on standard error. */
#ifndef ROCKET_RKNN_API_H
#define ROCKET_RKNN_API_H

/* NOLINTBEGIN: it is C, and the names are not ours. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A handle is never 0, and fits in 32 bits. */
typedef uint64_t rknn_context;

/* Every call that returns an int returns one of these. */
#define RKNN_SUCC 0
#define RKNN_ERR_FAIL (-1)
#define RKNN_ERR_TIMEOUT (-2)
#define RKNN_ERR_DEVICE_UNAVAILABLE (-3)
#define RKNN_ERR_MALLOC_FAIL (-4)
#define RKNN_ERR_PARAM_INVALID (-5)
#define RKNN_ERR_MODEL_INVALID (-6)
#define RKNN_ERR_CTX_INVALID (-7)
#define RKNN_ERR_INPUT_INVALID (-8)
#define RKNN_ERR_OUTPUT_INVALID (-9)
#define RKNN_ERR_DEVICE_UNMATCH (-10)
#define RKNN_ERR_INCOMPATILE_PRE_COMPILE_MODEL (-11)
#define RKNN_ERR_INCOMPATILE_OPTIMIZATION_LEVEL_VERSION (-12)
#define RKNN_ERR_TARGET_PLATFORM_UNMATCH (-13)

#define RKNN_MAX_DIMS 16
#define RKNN_MAX_NAME_LEN 256
#define RKNN_MAX_DYNAMIC_SHAPE_NUM 512
/* Some bindings need this name. Nothing uses its value, which is a guess. */
#define RKNN_MAX_NUM_CHANNEL 16

/* Opening and closing. */

/* These flags are accepted, and change no result. */
#define RKNN_FLAG_PRIOR_HIGH 0x0
#define RKNN_FLAG_PRIOR_MEDIUM 0x1
#define RKNN_FLAG_PRIOR_LOW 0x2
#define RKNN_FLAG_ASYNC_MASK 0x4
#define RKNN_FLAG_COLLECT_PERF_MASK 0x8
#define RKNN_FLAG_MEM_ALLOC_OUTSIDE 0x10
#define RKNN_FLAG_COLLECT_MODEL_INFO_ONLY 0x100
#define RKNN_FLAG_INTERNAL_ALLOC_OUTSIDE 0x200
/* These are refused. */
#define RKNN_FLAG_SHARE_WEIGHT_MEM 0x20
#define RKNN_FLAG_FENCE_IN_OUTSIDE 0x40
#define RKNN_FLAG_FENCE_OUT_OUTSIDE 0x80

/* Its fields are not known, and it is never read. */
typedef struct rknn_init_extend rknn_init_extend;

/* `model` holds a .rknn, .onnx or .tflite file, which is copied. If `size` is 0, it is a path. */
int rknn_init(rknn_context* context, void* model, uint32_t size, uint32_t flags,
              rknn_init_extend* extend);
/* Makes a context for another thread. It shares the weights, and has its own inputs and outputs. */
int rknn_dup_context(rknn_context* original, rknn_context* copy);
int rknn_destroy(rknn_context context);

typedef enum {
  RKNN_NPU_CORE_AUTO = 0,
  RKNN_NPU_CORE_0 = 1,
  RKNN_NPU_CORE_1 = 2,
  RKNN_NPU_CORE_0_1 = 3,
  RKNN_NPU_CORE_2 = 4,
  RKNN_NPU_CORE_0_1_2 = 7,
  RKNN_NPU_CORE_ALL = 0xffff
} rknn_core_mask;

int rknn_set_core_mask(rknn_context context, rknn_core_mask mask);
int rknn_set_batch_core_num(rknn_context context, int cores);

/* Describing tensors. */

typedef enum {
  RKNN_TENSOR_FLOAT32,
  RKNN_TENSOR_FLOAT16,
  RKNN_TENSOR_INT8,
  RKNN_TENSOR_UINT8,
  RKNN_TENSOR_INT16,
  RKNN_TENSOR_UINT16,
  RKNN_TENSOR_INT32,
  RKNN_TENSOR_UINT32,
  RKNN_TENSOR_INT64,
  RKNN_TENSOR_BOOL,
  RKNN_TENSOR_INT4,
  RKNN_TENSOR_BFLOAT16
} rknn_tensor_type;

typedef enum {
  RKNN_TENSOR_NCHW,
  RKNN_TENSOR_NHWC,
  RKNN_TENSOR_NC1HWC2, /* The channels come in groups, and each group is an NHWC image. */
  RKNN_TENSOR_UNDEFINED
} rknn_tensor_format;

typedef enum {
  RKNN_TENSOR_QNT_NONE,
  RKNN_TENSOR_QNT_DFP,
  RKNN_TENSOR_QNT_AFFINE_ASYMMETRIC /* real = (stored - zp) * scale */
} rknn_tensor_qnt_type;

typedef struct {
  uint32_t index; /* The caller sets this before a query. */
  uint32_t n_dims;
  uint32_t dims[RKNN_MAX_DIMS];
  char name[RKNN_MAX_NAME_LEN];
  uint32_t n_elems;
  uint32_t size; /* It is in bytes, without the rows' padding. */
  rknn_tensor_format fmt;
  rknn_tensor_type type;
  rknn_tensor_qnt_type qnt_type;
  int8_t fl;
  int32_t zp;
  float scale;
  uint32_t w_stride; /* A row of bound memory has so many pixels. 0 means the width. */
  uint32_t size_with_stride;
  uint8_t pass_through;
  uint32_t h_stride; /* A plane of bound memory has so many rows. 0 means the height. */
} rknn_tensor_attr;

/* Queries. Each names the struct that it fills. */

typedef enum {
  RKNN_QUERY_IN_OUT_NUM = 0, /* rknn_input_output_num */
  RKNN_QUERY_INPUT_ATTR = 1, /* rknn_tensor_attr, as for every name that ends so */
  RKNN_QUERY_OUTPUT_ATTR = 2,
  RKNN_QUERY_PERF_DETAIL = 3,   /* It is refused. */
  RKNN_QUERY_PERF_RUN = 4,      /* rknn_perf_run */
  RKNN_QUERY_SDK_VERSION = 5,   /* rknn_sdk_version */
  RKNN_QUERY_MEM_SIZE = 6,      /* rknn_mem_size */
  RKNN_QUERY_CUSTOM_STRING = 7, /* It is refused. */
  RKNN_QUERY_NATIVE_INPUT_ATTR = 8,
  RKNN_QUERY_NATIVE_OUTPUT_ATTR = 9,
  RKNN_QUERY_NATIVE_NC1HWC2_INPUT_ATTR = 8,
  RKNN_QUERY_NATIVE_NC1HWC2_OUTPUT_ATTR = 9,
  RKNN_QUERY_NATIVE_NHWC_INPUT_ATTR = 10,
  RKNN_QUERY_NATIVE_NHWC_OUTPUT_ATTR = 11,
  RKNN_QUERY_DEVICE_MEM_INFO = 12,     /* It is refused. */
  RKNN_QUERY_INPUT_DYNAMIC_RANGE = 13, /* rknn_input_range */
  RKNN_QUERY_CURRENT_INPUT_ATTR = 14,
  RKNN_QUERY_CURRENT_OUTPUT_ATTR = 15,
  RKNN_QUERY_CURRENT_NATIVE_INPUT_ATTR = 16,
  RKNN_QUERY_CURRENT_NATIVE_OUTPUT_ATTR = 17
} rknn_query_cmd;

typedef struct {
  uint32_t n_input;
  uint32_t n_output;
} rknn_input_output_num;

typedef struct {
  char api_version[256];
  char drv_version[256];
} rknn_sdk_version;

typedef struct {
  int64_t run_duration; /* The latest run took so many microseconds. */
} rknn_perf_run;

typedef struct {
  char* perf_data;
  uint64_t data_len;
} rknn_perf_detail;

typedef struct {
  char string[1024];
} rknn_custom_string;

typedef struct {
  uint32_t total_weight_size;
  uint32_t total_internal_size;
  uint64_t total_dma_allocated_size;
  uint32_t total_sram_size;
  uint32_t free_sram_size;
  uint32_t reserved[10];
} rknn_mem_size;

typedef struct {
  uint32_t index; /* The caller sets this. */
  uint32_t shape_number;
  rknn_tensor_format fmt;
  char name[RKNN_MAX_NAME_LEN];
  uint32_t dyn_range[RKNN_MAX_DYNAMIC_SHAPE_NUM][RKNN_MAX_DIMS];
  uint32_t n_dims;
} rknn_input_range;

int rknn_query(rknn_context context, rknn_query_cmd query, void* answer, uint32_t size);

/* Each reads index, n_dims, dims and fmt. An input whose shape changes must be set again. */
int rknn_set_input_shapes(rknn_context context, uint32_t count, rknn_tensor_attr shapes[]);
int rknn_set_input_shape(rknn_context context, rknn_tensor_attr* shape);

/* Running, with copies. */

typedef struct {
  uint32_t index;
  void* buf;
  uint32_t size;
  uint8_t pass_through; /* If it is set, `buf` is as the native query says, and not normalised. */
  rknn_tensor_type type;
  rknn_tensor_format fmt;
} rknn_input;

typedef struct {
  uint8_t want_float;
  uint8_t is_prealloc; /* If it is set, the caller gives `buf` and `size`. */
  uint32_t index;
  void* buf;
  uint32_t size;
} rknn_output;

typedef struct {
  uint64_t frame_id;
  int32_t non_block;
  int32_t timeout_ms;
  int32_t fence_fd;
} rknn_run_extend;

typedef struct {
  uint64_t frame_id;
} rknn_output_extend;

/* The inputs are copied, and stay set for any number of runs. */
int rknn_inputs_set(rknn_context context, uint32_t count, rknn_input inputs[]);
/* A run has ended when this returns, so rknn_wait() has nothing left to wait for. */
int rknn_run(rknn_context context, rknn_run_extend* extend);
int rknn_wait(rknn_context context, rknn_run_extend* extend);
/* Memory that this allocates lasts until it is released, or the context is destroyed. */
int rknn_outputs_get(rknn_context context, uint32_t count, rknn_output outputs[],
                     rknn_output_extend* extend);
int rknn_outputs_release(rknn_context context, uint32_t count, rknn_output outputs[]);

/* Running on bound memory. Memory belongs to no context, and any may bind it. */

typedef struct {
  void* virt_addr;
  uint64_t phys_addr; /* It is always 0. */
  int32_t fd;
  int32_t offset;
  uint32_t size;
  uint32_t flags;
  void* priv_data;
} rknn_tensor_mem;

typedef enum {
  RKNN_MEMORY_SYNC_TO_DEVICE = 1,
  RKNN_MEMORY_SYNC_FROM_DEVICE = 2,
  RKNN_MEMORY_SYNC_BIDIRECTIONAL = 3
} rknn_mem_sync_mode;

/* Each returns NULL if it fails, as the last two always do. */
rknn_tensor_mem* rknn_create_mem(rknn_context context, uint32_t size);
rknn_tensor_mem* rknn_create_mem2(rknn_context context, uint64_t size, uint64_t flags);
rknn_tensor_mem* rknn_create_mem_from_fd(rknn_context context, int32_t fd, void* mapping,
                                         uint32_t size, int32_t offset);
rknn_tensor_mem* rknn_create_mem_from_phys(rknn_context context, uint64_t address, void* mapping,
                                           uint32_t size);
rknn_tensor_mem* rknn_create_mem_from_mb_blk(rknn_context context, void* block, int32_t offset);
int rknn_destroy_mem(rknn_context context, rknn_tensor_mem* memory);
int rknn_mem_sync(rknn_context context, rknn_tensor_mem* memory, rknn_mem_sync_mode mode);

/* `tensor` comes from a query, and its type, fmt, strides and pass_through may be changed. Each run
 * then reads the input from the memory, or writes the output there. */
int rknn_set_io_mem(rknn_context context, rknn_tensor_mem* memory, rknn_tensor_attr* tensor);
/* These accept the memory and leave it unused, since a context has its own. */
int rknn_set_weight_mem(rknn_context context, rknn_tensor_mem* memory);
int rknn_set_internal_mem(rknn_context context, rknn_tensor_mem* memory);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
