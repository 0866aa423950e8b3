/* SPDX-License-Identifier: (GPL-2.0-only OR MIT) */
/* The numbers that our overlays use, for builds without a kernel. They are ABI. */

#define ACLK_RKNN0 229
#define ACLK_RKNN1 230
#define HCLK_RKNN_ROOT 231
#define CLK_RKNN_DSU0 232
#define PCLK_NPUTOP_ROOT 233
#define ACLK_RKNN_CBUF 240
#define HCLK_RKNN_CBUF 244
