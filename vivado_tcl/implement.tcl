# Vivado: synthesizes, places and routes the IP in the current directory, out of context.
# Writes utilization.rpt and timing.rpt. A missed clock is reported there, and is not an error.
#
# settings.tcl in that directory sets `top`, `part` and `files`. For HLS kernels, run hls_synth.tcl
# first.

source settings.tcl

# By default, an unreadable memory file is only a warning, and its logic is optimized away.
set_msg_config -id {Synth 8-4445} -new_severity ERROR

if {[lsearch $files *.cpp] >= 0} {
    set files [glob hls/solution/syn/verilog/*.{v,dat}]
}
create_project -in_memory -part $part
add_files -norecurse $files
read_xdc -mode out_of_context clocks.xdc
synth_design -top $top -part $part -mode out_of_context
opt_design
place_design
phys_opt_design
route_design
report_utilization -file utilization.rpt
report_timing_summary -file timing.rpt
close_project
