/* SPDX-License-Identifier: (GPL-2.0-only OR MIT) */
/* The numbers that our overlays use, for builds without a kernel. They are ABI. */

#define THERMAL_NO_LIMIT (~0)
