"""Puts exported skipflow IP into a FINN build.

`skipflow export` copies this package as `skipflow_finn`, so it runs on Python 3.10 with only the
dependencies of Xilinx/finn. The finn-plus step uses the same modules.
"""
