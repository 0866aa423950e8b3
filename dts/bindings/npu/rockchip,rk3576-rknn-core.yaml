# SPDX-License-Identifier: (GPL-2.0-only OR MIT)
%YAML 1.2
---
$id: http://devicetree.org/schemas/npu/rockchip,rk3576-rknn-core.yaml#
$schema: http://devicetree.org/meta-schemas/core.yaml#

title: Rockchip RK3576 NPU core

maintainers:
  - The rocket for RK3576 project

description:
  The NPU has two cores, each with a node and an IOMMU of its own. They share
  one convolution buffer and one clock. A core's number is its place among
  these nodes, disabled ones included.

properties:
  compatible:
    const: rockchip,rk3576-rknn-core

  reg:
    maxItems: 3

  reg-names:
    items:
      - const: pc
      - const: cna
      - const: core

  clocks:
    maxItems: 6

  clock-names:
    items:
      - const: aclk
      - const: hclk
      - const: npu
      - const: pclk
      - const: aclk_cbuf
      - const: hclk_cbuf

  interrupts:
    description: The line that the core shares with its IOMMU.
    maxItems: 1

  iommus:
    maxItems: 1

  npu-supply:
    description: The rail of the whole NPU. The driver does not switch it.

  power-domains:
    maxItems: 1

  resets:
    maxItems: 1

  reset-names:
    const: srst_a

required:
  - compatible
  - reg
  - reg-names
  - clocks
  - clock-names
  - interrupts
  - iommus
  - npu-supply
  - power-domains
  - resets
  - reset-names

additionalProperties: false
