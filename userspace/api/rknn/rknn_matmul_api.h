/* SPDX-License-Identifier: MIT */
/* The matrix products of librknnrt.so: C[M, N] = A[M, K] B[K, N]. See rknn_api.h. */
#ifndef ROCKET_RKNN_MATMUL_API_H
#define ROCKET_RKNN_MATMUL_API_H

/* NOLINTBEGIN: it is C, and the names are not ours. */
#include "rknn_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef rknn_context rknn_matmul_ctx;

/* The types of A, B and C. Those with INT4 are refused. */
typedef enum {
  RKNN_FLOAT16_MM_FLOAT16_TO_FLOAT32 = 1,
  RKNN_INT8_MM_INT8_TO_INT32 = 2,
  RKNN_INT8_MM_INT8_TO_INT8 = 3,
  RKNN_FLOAT16_MM_FLOAT16_TO_FLOAT16 = 4,
  RKNN_FLOAT16_MM_INT8_TO_FLOAT32 = 5,
  RKNN_FLOAT16_MM_INT8_TO_FLOAT16 = 6,
  RKNN_FLOAT16_MM_INT4_TO_FLOAT32 = 7,
  RKNN_FLOAT16_MM_INT4_TO_FLOAT16 = 8,
  RKNN_INT8_MM_INT8_TO_FLOAT32 = 9,
  RKNN_INT4_MM_INT4_TO_INT16 = 10,
  RKNN_INT8_MM_INT4_TO_INT32 = 11,
  RKNN_FLOAT16_MM_INT4_TO_BFLOAT16 = 12,
  RKNN_INT8_MM_INT4_TO_FLOAT16 = 15
} rknn_matmul_type;

typedef enum {
  RKNN_MM_LAYOUT_NORM,   /* It is row-major. A and C can have no other layout. */
  RKNN_MM_LAYOUT_NATIVE, /* B is [N / n, K / 32, n, 32], where n is 16 in fp16 and 32 in int8. */
  RKNN_MM_LAYOUT_TP_NORM /* B is [N, K]. */
} rknn_matmul_layout;

/* The two with groups are refused. */
typedef enum {
  RKNN_QUANT_TYPE_PER_LAYER_SYM,
  RKNN_QUANT_TYPE_PER_LAYER_ASYM,
  RKNN_QUANT_TYPE_PER_CHANNEL_SYM,
  RKNN_QUANT_TYPE_PER_CHANNEL_ASYM,
  RKNN_QUANT_TYPE_PER_GROUP_SYM,
  RKNN_QUANT_TYPE_PER_GROUP_ASYM
} rknn_matmul_quant_type;

typedef struct {
  int32_t M, K, N;
  rknn_matmul_type type;
  int16_t B_layout, B_quant_type, AC_layout, AC_quant_type;
  int32_t iommu_domain_id; /* Products of one domain share an address space of 4 GiB. */
  int16_t group_size;
  int8_t reserved[34];
} rknn_matmul_info;

typedef struct {
  char name[RKNN_MAX_NAME_LEN];
  uint32_t n_dims;
  uint32_t dims[RKNN_MAX_DIMS];
  uint32_t size;
  rknn_tensor_type type;
} rknn_matmul_tensor_attr;

typedef struct {
  rknn_matmul_tensor_attr A, B, C;
} rknn_matmul_io_attr;

typedef struct {
  int32_t M, K, N;
} rknn_matmul_shape;

/* It has one scale, or for B one for each of the N columns. Only C may have a zero point. */
typedef struct {
  char name[RKNN_MAX_NAME_LEN];
  float* scale;
  int32_t scale_len;
  int32_t* zp;
  int32_t zp_len;
} rknn_quant_params;

int rknn_matmul_create(rknn_matmul_ctx* context, rknn_matmul_info* info,
                       rknn_matmul_io_attr* operands);
/* It fills `operands` for each shape. The first is in force until another is set. */
int rknn_matmul_create_dynamic_shape(rknn_matmul_ctx* context, rknn_matmul_info* info, int count,
                                     rknn_matmul_shape shapes[], rknn_matmul_io_attr operands[]);
int rknn_matmul_set_dynamic_shape(rknn_matmul_ctx context, rknn_matmul_shape* shape);
int rknn_matmul_destroy(rknn_matmul_ctx context);

/* A native B is read at each run. Any other is read now, and must be bound again if it changes. */
int rknn_matmul_set_io_mem(rknn_matmul_ctx context, rknn_tensor_mem* memory,
                           rknn_matmul_tensor_attr* operand);
int rknn_matmul_set_core_mask(rknn_matmul_ctx context, rknn_core_mask mask);
int rknn_matmul_set_quant_params(rknn_matmul_ctx context, rknn_quant_params* parameters);
int rknn_matmul_run(rknn_matmul_ctx context);

int rknn_B_normal_layout_to_native_layout(void* normal, void* native, int K, int N,
                                          rknn_matmul_info* info);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
