/* SPDX-License-Identifier: (GPL-2.0-only OR MIT) */
/* The numbers that our overlays use, for builds without a kernel. They are ABI. */

#define SRST_A_RKNN0 204
#define SRST_A_RKNN1 207
