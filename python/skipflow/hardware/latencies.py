"""The latencies of the RTL modules, in cycles from an input handshake to the result's TVALID.

The cycle model reads them only from here. The benches in cosim/ compare them with the RTL.
"""

from skipflow.hardware.resources import is_block_ram

REGISTER_SLICE = 1
FIFO = 2  # one more if the FIFO is in block RAM
LINE_BUFFER = 2  # part of the latency of the Im2Col
COMPACTOR = 8  # from the compactor accepting a beat until the MAC array can accept its lanes
CREDIT_FIFO = 3  # with one clock
UPSIZER = 1  # from the last of its input beats
POOL = 4


def compute_im2col_latency(beat_elements: int) -> int:
    mask_bytes = -(-beat_elements // 8)
    return 11 + ((mask_bytes - 1).bit_length() + 1) // 2


def compute_dsp_array_latency(cascade: int, cascade_count: int, block_rom: bool) -> int:
    return 4 + block_rom + cascade + (cascade_count - 1).bit_length()


def compute_lut_multiplier_delay(weight_bits: int) -> int:
    """Return how many more cycles a cascade in LUTs takes than one in DSPs."""
    return (weight_bits - 1).bit_length() - 2


def compute_lut_array_latency(leaf_count: int, block_rom: bool) -> int:
    return 3 + block_rom + (leaf_count - 1).bit_length()


def compute_mac_array_latency(product_latency: int, double_rate: bool) -> int:
    """At double rate, this includes the lane FIFO, and is rounded up to the base clock."""
    return 5 + product_latency // 2 if double_rate else product_latency + 1 + CREDIT_FIFO


def compute_downsizer_latency(part_count: int) -> int:
    return 1 + ((part_count - 1).bit_length() + 1) // 2


def compute_requant_latency(output_bits: int, has_divider: bool, block_rom: bool) -> int:
    return 4 + output_bits * has_divider + block_rom


def compute_threshold_table_latency(search_depth: int, block_table_count: int) -> int:
    return 2 * search_depth + 2 + block_table_count


def compute_add_latency(gain_bits: int) -> int:
    return gain_bits + 2


def compute_multiply_latency(factor_bits: int) -> int:
    return factor_bits + 1


def compute_upsample_latency(buffer_depth: int) -> int:
    return 3 + is_block_ram(buffer_depth)


def compute_shape_transform_latency(divider_stages: int) -> int:
    return 2 + divider_stages
