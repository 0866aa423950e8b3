# SPDX-License-Identifier: MIT
"""Changes to the test machine's device tree, which make it one of those in the field."""

from vm import expect


def each_core(template):
    return "".join(template.replace("#N", str(n)).replace("#M", str(1 - n)) for n in range(2))


TWO_DOMAINS = each_core(
    "&rknn_core_#N { power-domains = <&power RK3576_PD_NPU#N>, <&power RK3576_PD_NPU#M>; };"
    "&pd_npu#N { resets = <&cru SRST_A_RKNN#N_BIU>; };"
)
FIVE_CLOCKS = each_core(
    "&rknn_mmu_#N { clocks = <&cru ACLK_RKNN#N>, <&cru HCLK_RKNN_ROOT>, <&cru CLK_RKNN_DSU0>,"
    " <&cru ACLK_RKNN_CBUF>, <&cru HCLK_RKNN_CBUF>;"
    ' clock-names = "aclk", "iface", "npu", "aclk_cbuf", "hclk_cbuf"; };'
)
OLD_IOMMU = each_core(
    '&rknn_mmu_#N { compatible = "rockchip,rk3576-iommu", "rockchip,rk3568-iommu"; };'
)
NO_RATE = each_core(
    "&rknn_core_#N { /delete-property/ assigned-clocks; /delete-property/ assigned-clock-rates; };"
)
STOCK_RATE = each_core("&rknn_core_#N { assigned-clock-rates = <594000000>; };")
ALL_POINTS = """#include "rk3576-npu-opp.dtsi"
    &npu_opp_594 { status = "okay"; }; &npu_opp_786 { status = "okay"; };"""
# The rates and voltages are those that the borrowed clock and rail can make.
RK3588_POINTS = """/ { points: opp-table-npu {
    compatible = "operating-points-v2"; opp-shared;
    opp-297000000 { opp-hz = /bits/ 64 <297000000>; opp-microvolt = <750000>; };
    opp-786432000 { opp-hz = /bits/ 64 <786432000>; opp-microvolt = <800000>; }; }; };""" + "".join(
    f"&rknn_core_{core} {{ operating-points-v2 = <&points>; }};" for core in range(3)
)
ONLY_CORE_0 = '&rknn_core_1 { status = "disabled"; }; &rknn_mmu_1 { status = "disabled"; };'
FIVE_REGIONS = (
    "&rknn_core_0 { reg = <0 0x27700000 0 0x1000>, <0 0x27701000 0 0x1000>,"
    " <0 0x27703000 0 0x1000>, <0 0x27704000 0 0x1000>, <0 0x27705000 0 0x1000>;"
    ' reg-names = "pc", "cna", "core", "dpu", "dpu_rdma"; };'
)
UNHELD_RAIL = "&vdd_npu_s0 { /delete-property/ regulator-always-on; };"
# The oldest kernel ignores this, so there the rail has to stay always on.
DOMAIN_SUPPLY = "&pd_npu { domain-supply = <&vdd_npu_s0>; };"
MISPLACED = (
    "&rknn_core_1 { reg = <0 0x27710000 0 0x1000>, <0 0x27711000 0 0x1000>,"
    " <0 0x27713000 0 0x1000>; };"
)
OLD = FIVE_CLOCKS + OLD_IOMMU + NO_RATE
SWITCHED_RAIL = UNHELD_RAIL + DOMAIN_SUPPLY
# As Armbian's edge kernel has it, which is the commonest tree on boards.
ARMBIAN = TWO_DOMAINS + FIVE_CLOCKS + STOCK_RATE + SWITCHED_RAIL
# What the kernel logs of a domain's supply.
SUPPLY_LINK = expect("Failed to create device link .* regulator-vdd-npu")
