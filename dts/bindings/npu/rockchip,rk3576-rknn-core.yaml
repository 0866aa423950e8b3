# SPDX-License-Identifier: (GPL-2.0-only OR MIT)
%YAML 1.2
---
$id: http://devicetree.org/schemas/npu/rockchip,rk3576-rknn-core.yaml#
$schema: http://devicetree.org/meta-schemas/core.yaml#

title: Rockchip RK3576 NPU core

maintainers:
  # The schema demands an address. This is the SoC's list; the project has none.
  - linux-rockchip@lists.infradead.org

description:
  The NPU has two cores, each with a node and an IOMMU of its own. They share
  one convolution buffer and one clock. A core's number is its place by
  address among these nodes, disabled ones included.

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

  '#cooling-cells':
    const: 2

  interrupts:
    description: The line that the core shares with its IOMMU.
    maxItems: 1

  iommus:
    maxItems: 1

  npu-supply:
    description: The rail of the whole NPU. It must stay on from boot.

  operating-points-v2: true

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

examples:
  - |
    #include <dt-bindings/clock/rockchip,rk3576-cru.h>
    #include <dt-bindings/interrupt-controller/arm-gic.h>
    #include <dt-bindings/power/rockchip,rk3576-power.h>
    #include <dt-bindings/reset/rockchip,rk3576-cru.h>

    npu@27700000 {
        compatible = "rockchip,rk3576-rknn-core";
        reg = <0x27700000 0x1000>, <0x27701000 0x1000>, <0x27703000 0x1000>;
        reg-names = "pc", "cna", "core";
        clocks = <&cru ACLK_RKNN0>, <&cru HCLK_RKNN_ROOT>,
                 <&cru CLK_RKNN_DSU0>, <&cru PCLK_NPUTOP_ROOT>,
                 <&cru ACLK_RKNN_CBUF>, <&cru HCLK_RKNN_CBUF>;
        clock-names = "aclk", "hclk", "npu", "pclk", "aclk_cbuf", "hclk_cbuf";
        interrupts = <GIC_SPI 247 IRQ_TYPE_LEVEL_HIGH>;
        iommus = <&rknn_mmu_0>;
        npu-supply = <&vdd_npu_s0>;
        power-domains = <&power RK3576_PD_NPU0>;
        resets = <&cru SRST_A_RKNN0>;
        reset-names = "srst_a";
    };
