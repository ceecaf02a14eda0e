"""The shared engine of rtl/shared/: its configurations, and the programs that it runs.

network --lowering--> operations --allocation, scheduling--> program --interpreter--> outputs
"""
