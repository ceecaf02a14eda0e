# Vivado: adds accelerators to the open block design, as one cell with a FINN node's ports.
#
#   in0_V -> shell -> kernels -> shell -> out0_V        s_axilite -> shell
#
# `kernels` lists each accelerator's VLNV: RTL or HLS kernels, packaged in one of the project's
# IP repositories. `shell` is the Verilog wrapper of sf_dma_shell, and `sources` lists its files.
proc skipflow_insert {name kernels shell sources} {
    add_files -norecurse $sources
    create_bd_cell -type hier $name
    create_bd_cell -type module -reference $shell $name/shell
    set cells shell
    foreach vlnv $kernels {
        set number [expr {[llength $cells] - 1}]
        create_bd_cell -type ip -vlnv $vlnv $name/kernels$number
        lappend cells kernels$number
        foreach {outer inner} {frame frame_V  pixel in0_V  result out0_V} {
            connect_bd_intf_net [get_bd_intf_pins $name/shell/$outer${number}_V] \
                [get_bd_intf_pins $name/kernels$number/$inner]
        }
    }

    foreach {type pin} {clk ap_clk rst ap_rst_n} {
        create_bd_pin -dir I -type $type $name/$pin
        foreach cell $cells {
            connect_bd_net [get_bd_pins $name/$pin] [get_bd_pins $name/$cell/$pin]
        }
    }
    # Only double-rate kernels have ap_clk2x. The shell does not.
    foreach cell $cells {
        set fast_pin [get_bd_pins -quiet $name/$cell/ap_clk2x]
        if {![llength $fast_pin]} continue
        if {![llength [get_bd_pins -quiet $name/ap_clk2x]]} {
            create_bd_pin -dir I -type clk $name/ap_clk2x
        }
        connect_bd_net [get_bd_pins $name/ap_clk2x] $fast_pin
    }
    foreach {mode protocol pin} {Slave axis in0_V  Master axis out0_V  Slave aximm s_axilite} {
        create_bd_intf_pin -mode $mode -vlnv xilinx.com:interface:${protocol}_rtl:1.0 $name/$pin
        connect_bd_intf_net [get_bd_intf_pins $name/$pin] [get_bd_intf_pins $name/shell/$pin]
    }
}
