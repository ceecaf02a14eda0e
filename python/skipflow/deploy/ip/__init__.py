"""Writes one accelerator as a relocatable IP directory, with a testbench and Vivado scripts."""
