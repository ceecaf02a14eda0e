"""The real-time deblurrer: one design that restores tiles and finds their edges on the FPGA."""
