/* SPDX-License-Identifier: (GPL-2.0-only OR MIT) */
/* The numbers that our overlays use, for builds without a kernel. They are ABI. */

#define RK3576_PD_NPU0 2
#define RK3576_PD_NPU1 3
