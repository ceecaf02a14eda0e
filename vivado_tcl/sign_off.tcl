# Vivado: reports on the routed design. Fails if a memory file was not read or timing is not met.
# Vivado writes a bitstream even when timing fails, and that bitstream gives intermittent errors.
#
# settings.tcl in the current directory sets `project`, the .xpr file. Reports are written there.

source settings.tcl

# Vivado reports an unreadable memory file only as a warning.
foreach log [glob -nocomplain -directory [file rootname $project].runs */runme.log] {
    set file [open $log]
    if {[string first "Synth 8-4445" [read $file]] >= 0} {
        puts "ERROR: synthesis could not read a memory file; see $log"
        exit 1
    }
    close $file
}

open_project $project
open_run impl_1
report_timing_summary -file timing.rpt
report_utilization -hierarchical -file utilization.rpt

foreach check {setup hold} {
    set worst [get_timing_paths -$check -max_paths 1 -nworst 1]
    set slack [expr {[llength $worst] ? [get_property SLACK $worst] : ""}]
    if {![string is double -strict $slack]} {
        puts "ERROR: no $check path is constrained, so the clock was not checked"
        exit 1
    }
    if {$slack < 0} {
        puts "ERROR: the clock is missed, with a $check slack of $slack ns; see timing.rpt"
        exit 1
    }
    puts "$check slack: $slack ns"
}

# A clock that is too fast for a DSP or a block RAM fails only the pulse width check.
set file [open timing.rpt]
if {[string first "All user specified timing constraints are met" [read $file]] < 0} {
    puts "ERROR: the clock is missed in a pulse width or other check; see timing.rpt"
    exit 1
}
close $file
close_project
