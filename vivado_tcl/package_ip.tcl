# Vivado: packages the RTL kernels in the current directory as an IP.
# The IP, skipflow:kernels:<top>:1.0, is written to ip/.
#
# settings.tcl in that directory sets `top`, `part`, `streams` and `files` (HDL and .mem files).

source settings.tcl

create_project -force package package -part $part
add_files -norecurse $files

# These constraints apply only out of context. In a block design, the clock source sets the clocks.
add_files -fileset constrs_1 -norecurse clocks.xdc
set_property USED_IN {synthesis implementation out_of_context} [get_files clocks.xdc]

set_property top $top [current_fileset]
update_compile_order -fileset sources_1
ipx::package_project -root_dir ip -vendor skipflow -library kernels -taxonomy /UserIP -import_files
set core [ipx::current_core]
foreach stream $streams {
    ipx::associate_bus_interfaces -busif $stream -clock ap_clk $core
}
ipx::create_xgui_files $core
ipx::update_checksums $core
ipx::check_integrity $core
ipx::save_core $core
close_project
