# Vitis HLS: synthesizes the kernels in the current directory, and packages them as an IP.
# Fails if a loop is not pipelined.
#
# settings.tcl in that directory sets `top`, `part` and `clock_ns`. The Verilog is written to
# hls/solution/syn/verilog, and the IP, xilinx.com:hls:<top>:1.0, to hls/solution/impl/ip.

source settings.tcl

# Exits if a loop is not pipelined. Warns of each function with a loop whose initiation interval
# (II) is above 1, and lists those functions in slow_loops.txt.
#
# Each function has a report, in which each loop that is not unrolled has a TripCount element. If
# the loop is pipelined, a PipelineII element follows, before the next loop's TripCount.
proc check_loops {report_directory} {
    set unpipelined {}
    set slow {}
    set loop_count 0
    foreach path [lsort [glob -nocomplain -directory $report_directory *_csynth.xml]] {
        set file [open $path]
        set loops [lrange [split [string map {<TripCount> \x01} [read $file]] \x01] 1 end]
        close $file
        regsub {_csynth\.xml$} [file tail $path] {} function
        foreach loop $loops {
            incr loop_count
            if {![regexp {<PipelineII>(\d+)<} $loop -> interval]} {
                dict set unpipelined $function 1
            } elseif {$interval > 1} {
                dict set slow $function 1
                puts "WARNING: a loop in $function has II=$interval, which lowers the speed"
            }
        }
    }
    set file [open slow_loops.txt w]
    puts $file [join [dict keys $slow] \n]
    close $file
    if {[dict size $unpipelined]} {
        puts "ERROR: a loop is not pipelined in [join [dict keys $unpipelined] {, }]; use the RTL kernels"
        exit 1
    }
    if {!$loop_count} {
        puts "ERROR: no report in $report_directory has a loop, so pipelining was not checked"
        exit 1
    }
}

open_project -reset hls
add_files [list src/$top.cpp] -cflags -std=c++14
set_top $top
open_solution -reset -flow_target vivado solution
set_part $part
create_clock -period $clock_ns -name default
# As in FINN's own flow: the kernels have large unrolled loops, and need no deadlock monitors.
set_param hls.enable_hidden_option_error false
config_compile -disable_unroll_code_size_check
config_rtl -module_auto_prefix -deadlock_detection none
csynth_design
check_loops hls/solution/syn/report
export_design -format ip_catalog -vendor xilinx.com -library hls -version 1.0
exit 0
