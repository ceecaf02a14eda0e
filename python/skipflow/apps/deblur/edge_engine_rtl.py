"""The parameters and the memory contents of `rtl/deblur/sf_edge_engine.sv`."""

from skipflow.apps.deblur.edge_pyramid import EdgePyramidConfig
from skipflow.apps.deblur.ridges import STRENGTH_TABLE
from skipflow.hardware.kernels.base import RtlInstance
from skipflow.util.errors import SkipflowError

_MAX_PASS_COUNT = 8
_TABLE_FILE = "strength.mem"


def build_edge_engine(
    pyramid: EdgePyramidConfig,
    first_bank: int,
    max_size: tuple[int, int],
    channels: int = 1,
    output_pixels: int = 4,
) -> RtlInstance:
    """Configure the edge engine.

    Args:
        pyramid: The levels of the passes.
        first_bank: The weight bank of the first pass.
        max_size: The maximum height and width of a tile.
        channels: The channels of an input pixel: 1 or 3.
        output_pixels: The pixels in an output beat: 1, 2 or 4.

    Returns:
        The instance of `sf_edge_engine`.

    Raises:
        SkipflowError: The engine does not support `pyramid`.
    """
    if pyramid.finest_level != 1 or len(pyramid.levels) > _MAX_PASS_COUNT:
        limits = f"at most {_MAX_PASS_COUNT} passes, the first at level 1"
        raise SkipflowError(f"edge levels are {pyramid.levels}; the edge engine needs {limits}")
    parameters: dict[str, int | str] = {
        "MAX_HEIGHT": max_size[0],
        "MAX_WIDTH": max_size[1],
        "CHANNELS": channels,
        "OUT_PIXELS": output_pixels,
        "FIRST_BANK": first_bank,
        "PASSES": len(pyramid.levels),
        "PHOTO_PASSES": len(pyramid.photo_levels),
        "LEVELS": "32'h" + "".join(map(str, reversed(pyramid.levels))),
    }
    memories = {_TABLE_FILE: STRENGTH_TABLE.tolist()}
    return RtlInstance("sf_edge_engine", parameters, memories, {"TABLE_FILE": _TABLE_FILE})
