# Vivado: adds the doubled clock to FINN's Zynq shell, and connects it to every ap_clk2x.
#
# Both clocks are outputs of one MMCM, so their rising edges are aligned and Vivado times the paths
# between them. FREQ_MHZ, ZYNQ_TYPE and clk_wiz_0 are those of the shell's script.

set_property -dict [list \
    CONFIG.PRIMITIVE MMCM \
    CONFIG.CLKOUT2_USED true \
    CONFIG.CLKOUT2_REQUESTED_OUT_FREQ [expr {2 * $FREQ_MHZ}] \
] [get_bd_cells clk_wiz_0]
# UltraScale+ routes each clock from its own root, unless their delays must match.
if {$ZYNQ_TYPE eq "zynq_us+"} {
    set_property -dict [list CONFIG.CLKOUT1_MATCHED_ROUTING true CONFIG.CLKOUT2_MATCHED_ROUTING true] \
        [get_bd_cells clk_wiz_0]
}
foreach pin [get_bd_pins */ap_clk2x] {
    connect_bd_net [get_bd_pins clk_wiz_0/clk_out2] $pin
}
