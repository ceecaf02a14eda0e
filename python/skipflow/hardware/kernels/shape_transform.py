"""rtl/sf_shape_transform.sv, which maps a layer's input frame header to its output frame header."""

from dataclasses import dataclass
from typing import NamedTuple

from skipflow.hardware import latencies
from skipflow.hardware.bits import FRAME_HEADER_BITS
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, Kernel, RtlInstance
from skipflow.hardware.kernels.links import estimate_fifo_control_luts
from skipflow.hardware.kernels.literals import format_literal, format_template
from skipflow.hardware.resources import Resources, add_luts, estimate_memory

REGISTER_QUEUE_DEPTH = 2  # frame headers; a queue of this depth needs no RAM
FIFO_QUEUE_DEPTH = 32


class DimensionMap(NamedTuple):
    """A height or width becomes (size + size_offset) // divide * multiply + add."""

    size_offset: int = 0
    divide: int = 1
    multiply: int = 1
    add: int = 0

    def map_size(self, size: int) -> int:
        return (size + self.size_offset) // self.divide * self.multiply + self.add


@dataclass(frozen=True)
class ShapeTransformKernel(Kernel):
    height: DimensionMap
    width: DimensionMap
    max_size: tuple[int, ...]  # height and width of the largest input frame
    bank_count: int
    queue_depth: int = FIFO_QUEUE_DEPTH

    @property
    def _axes(self) -> list[tuple[DimensionMap, int]]:
        return list(zip((self.height, self.width), self.max_size, strict=True))

    @property
    def _field_bits(self) -> dict[str, int]:
        """The widths in the queue. A constant size has a bit that is not read."""
        height, width = (item.map_size(size) if item.multiply else 1 for item, size in self._axes)
        sizes = {"HEIGHT_BITS": height, "WIDTH_BITS": width, "BANK_BITS": self.bank_count - 1}
        return {name: size.bit_length() for name, size in sizes.items()}

    @property
    def _dividend_bits(self) -> int:
        return max((size + item.size_offset).bit_length() for item, size in self._axes)

    @property
    def _divider_count(self) -> int:
        return sum(mapping.divide.bit_count() > 1 for mapping in (self.height, self.width))

    @property
    def latency(self) -> int:
        stage_count = self._dividend_bits * bool(self._divider_count)
        return latencies.compute_shape_transform_latency(stage_count)

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(FRAME_HEADER_BITS)

    def build_rtl_instance(self) -> RtlInstance:
        pairs = zip(DimensionMap._fields, zip(self.width, self.height, strict=True), strict=True)
        parameters = {name.upper(): format_literal(pair, 16) for name, pair in pairs}
        sizes = self._field_bits | {"DIVIDEND_BITS": self._dividend_bits, "DEPTH": self.queue_depth}
        return RtlInstance("sf_shape_transform", {**parameters, **sizes})

    def build_hls_process(self, name: str) -> HlsProcess:
        """Return a plain function, because HLS kernels receive frame headers as values."""
        maps = (format_template("DimensionMap", *mapping) for mapping in (self.height, self.width))
        return HlsProcess(format_template("transform_shape", *maps), FRAME_HEADER_BITS)

    def estimate_resources(self) -> Resources:
        adders = sum(
            size.bit_length() * (item.multiply.bit_count() - 1 + bool(item.size_offset) / 6)
            for item, size in self._axes
            if item.multiply
        )
        lut = adders + 4 * self._dividend_bits * self._divider_count
        if self.queue_depth == REGISTER_QUEUE_DEPTH:
            return Resources(lut + 4)
        memory = estimate_memory(self.queue_depth, sum(self._field_bits.values()))
        return add_luts(memory, lut + estimate_fifo_control_luts(self.queue_depth))
