# Vivado: connects the shared engine to the processing system of a Zynq UltraScale+, and writes the
# bitstream. The project is project/system.xpr, and the packaged engine must be in ../kernels/ip.
#
# settings.tcl in the current directory sets `board`, `part`, `vlnv`, `cell`, `control_bus`,
# `memory_buses`, `reference_mhz`, `clock_mhz` and `double_rate`.

source settings.tcl

proc create_cell {ip name} {
    create_bd_cell -type ip -vlnv [get_property VLNV [get_ipdefs xilinx.com:ip:$ip:*]] $name
}

proc connect_pins {source args} {
    foreach pin $args { connect_bd_net [get_bd_pins $source] [get_bd_pins $pin] }
}

proc connect_buses {master slave} {
    connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $slave]
}

create_project -force system project -part $part
set board_part [get_board_parts -quiet -latest_file_version xilinx.com:$board:part0:*]
if {![llength $board_part]} {
    puts "ERROR: Vivado has no board files for $board; install them from the Vivado Store"
    exit 1
}
set_property board_part $board_part [current_project]
set_property ip_repo_paths [list ../kernels/ip] [current_project]
update_ip_catalog

create_bd_design top
create_cell zynq_ultra_ps_e zynq_ps
apply_bd_automation -rule xilinx.com:bd_rule:zynq_ultra_ps_e -config {apply_board_preset 1} \
    [get_bd_cells zynq_ps]
set_property -dict [list \
    CONFIG.PSU__USE__M_AXI_GP0 1 \
    CONFIG.PSU__USE__M_AXI_GP1 0 \
    CONFIG.PSU__USE__M_AXI_GP2 0 \
    CONFIG.PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ $reference_mhz \
] [get_bd_cells zynq_ps]
create_bd_cell -type ip -vlnv $vlnv $cell

create_cell clk_wiz clk_wiz_0
set_property -dict [list \
    CONFIG.PRIM_SOURCE No_buffer \
    CONFIG.CLKOUT1_REQUESTED_OUT_FREQ $clock_mhz \
    CONFIG.USE_RESET false \
] [get_bd_cells clk_wiz_0]
if {$double_rate} {
    lassign [list $clock_mhz zynq_us+] FREQ_MHZ ZYNQ_TYPE
    source fast_clock.tcl
}
create_cell proc_sys_reset system_reset
create_cell smartconnect control_interconnect
set_property -dict [list CONFIG.NUM_SI 1] [get_bd_cells control_interconnect]

connect_pins zynq_ps/pl_clk0 clk_wiz_0/clk_in1
connect_pins zynq_ps/pl_resetn0 system_reset/ext_reset_in
connect_pins clk_wiz_0/locked system_reset/dcm_locked
connect_pins clk_wiz_0/clk_out1 \
    $cell/ap_clk system_reset/slowest_sync_clk control_interconnect/aclk zynq_ps/maxihpm0_fpd_aclk
connect_pins system_reset/peripheral_aresetn $cell/ap_rst_n control_interconnect/aresetn
connect_buses zynq_ps/M_AXI_HPM0_FPD control_interconnect/S00_AXI
connect_buses control_interconnect/M00_AXI $cell/$control_bus

# The processing system's settings call the ports HP0 to HP3 GP2 to GP5.
set port 0
foreach bus $memory_buses {
    set number [expr {$port + 2}]
    set_property -dict [list \
        CONFIG.PSU__USE__S_AXI_GP$number 1 CONFIG.PSU__SAXIGP${number}__DATA_WIDTH 128 \
    ] [get_bd_cells zynq_ps]
    connect_pins clk_wiz_0/clk_out1 zynq_ps/saxihp${port}_fpd_aclk
    connect_buses $cell/$bus zynq_ps/S_AXI_HP${port}_FPD
    incr port
}
assign_bd_address
validate_bd_design
save_bd_design

make_wrapper -files [get_files top.bd] -top -import
set_property top top_wrapper [current_fileset]
update_compile_order -fileset sources_1
set_property strategy Performance_ExplorePostRoutePhysOpt [get_runs impl_1]
launch_runs impl_1 -to_step write_bitstream -jobs 4
wait_on_run impl_1
if {![file exists project/system.runs/impl_1/top_wrapper.bit]} {
    puts "ERROR: no bitstream was written; see the logs in project/system.runs"
    exit 1
}
close_project
