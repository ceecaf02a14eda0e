"""The parameters of `sf_tile_restorer`, and the tiles that they allow."""

from dataclasses import dataclass

from skipflow.util.errors import SkipflowError

MAX_SIZE = 512  # the FFT's words then fill a DSP's 27-bit operand


@dataclass(frozen=True)
class CoreConfig:
    """The parameters of `sf_tile_restorer`. Only `size` affects a tile's result.

    Raises:
        SkipflowError: A field is outside its valid range.
    """

    size: int = MAX_SIZE  # the height and width of the periodic grid
    lane_count: int = 8  # FFT pipelines
    max_kernel_size: int = 64
    network_row_count: int = 16  # rows that may be inside the network at once
    use_uram: bool = False  # for the transposition memory and the kernel's transfer function

    def __post_init__(self) -> None:
        ranges = {
            "size": (16, MAX_SIZE),
            "lane_count": (2, self.size // 8),
            "max_kernel_size": (4 * self.lane_count, min(128, self.size // 2)),
        }
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value & (value - 1) or not low <= value <= high:
                raise SkipflowError(f"{name} is {value}; pass a power of two from {low} to {high}")
        if self.network_row_count < 1:
            raise SkipflowError(f"network_row_count is {self.network_row_count}; pass 1 or more")

    def check_tile(self, shape: tuple[int, ...], kernel_shape: tuple[int, ...]) -> None:
        """Raise `SkipflowError` unless a tile of `shape` and its kernel fit the grid."""
        kernel = f"a {kernel_shape[0]}x{kernel_shape[1]} kernel"
        if not 1 <= min(kernel_shape) <= max(kernel_shape) <= self.max_kernel_size:
            expected = f"1 to {self.max_kernel_size} rows and columns"
            raise SkipflowError(f"the tile has {kernel}; pass one with {expected}")
        height, width = (self.size + 1 - length for length in kernel_shape)
        if not (1 <= shape[0] <= height and 1 <= shape[1] <= width):
            expected = f"from 1x1 to {height}x{width} with {kernel}"
            raise SkipflowError(f"the tile is {shape[0]}x{shape[1]}; pass one {expected}")
