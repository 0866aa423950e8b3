/* SPDX-License-Identifier: (GPL-2.0-only OR MIT) */
/* The numbers that our overlays use, for builds without a kernel. They are ABI. */

#define GIC_SPI 0
#define IRQ_TYPE_LEVEL_HIGH 4
