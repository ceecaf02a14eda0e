"""The kernels that only move pixels: rtl/sf_fifo.sv, sf_fork.sv and others; hls/sf_links.hpp."""

from dataclasses import dataclass, field

from skipflow.hardware import latencies
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, Kernel, RtlInstance
from skipflow.hardware.kernels.literals import format_literal, format_template
from skipflow.hardware.layer import Tensor
from skipflow.hardware.resources import (
    RamStyle,
    Resources,
    add_luts,
    estimate_counter_luts,
    estimate_memory,
    is_block_ram,
)
from skipflow.ir.integers import IntRange

_MIN_FIFO_BEATS = 4


def estimate_fifo_control_luts(depth: int) -> float:
    """Return the LUTs of an sf_fifo of `depth` beats, without its RAM."""
    return 7 + 2 * depth.bit_length() + 10 * (depth.bit_count() > 1)


@dataclass(frozen=True)
class StreamKernel(Kernel):
    """A kernel that depends only on the format of its beats."""

    has_user_input = False
    bits: int  # of an output beat
    pixel_beats: int = field(default=1, kw_only=True)  # beats per pixel, on its narrower side

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.bits)


@dataclass(frozen=True)
class FifoKernel(StreamKernel):
    has_buffer = True
    depth: int  # in beats
    ram_style: RamStyle = RamStyle.DEFAULT

    @classmethod
    def from_pixels(cls, bits: int, pixel_beats: int, pixel_count: int) -> "FifoKernel":
        """Return a FIFO for `pixel_count` pixels. Its depth is a power of two if that is free."""
        depth = max(_MIN_FIFO_BEATS, pixel_count * pixel_beats)
        rounded = 2 ** (depth - 1).bit_length()
        is_free = estimate_memory(rounded, bits) == estimate_memory(depth, bits)
        return cls(bits, rounded if is_free else depth, pixel_beats=pixel_beats)

    @property
    def capacity(self) -> int:
        """The beats that it holds, including those in its output registers."""
        return self.depth + 1 + is_block_ram(self.depth)

    @property
    def latency(self) -> int:
        return latencies.FIFO + is_block_ram(self.depth)

    def build_rtl_instance(self) -> RtlInstance:
        parameters = {"WIDTH": self.bits, "DEPTH": self.depth, "RAM_STYLE": self.ram_style.value}
        return RtlInstance("sf_fifo", parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        function = format_template("copy", self.bits, self.pixel_beats)
        return HlsProcess(function, self.bits, depth=self.depth, ram_style=self.ram_style)

    def estimate_resources(self) -> Resources:
        memory = estimate_memory(self.depth, self.bits, self.ram_style)
        return add_luts(memory, estimate_fifo_control_luts(self.depth))


class RegisterSlice(StreamKernel):
    """Cuts every combinational path at an output port."""

    LATENCY = latencies.REGISTER_SLICE
    CAPACITY = 2  # beats

    def build_rtl_instance(self) -> RtlInstance:
        return RtlInstance("sf_register_slice", {"WIDTH": self.bits})

    def build_hls_process(self, name: str) -> HlsProcess:
        fifo = FifoKernel(self.bits, self.CAPACITY, pixel_beats=self.pixel_beats)
        return fifo.build_hls_process(name)

    def estimate_resources(self) -> Resources:
        return Resources(self.bits + 3)


class ForkKernel(StreamKernel):
    """Copies each beat to two output streams."""

    def build_rtl_instance(self) -> RtlInstance:
        return RtlInstance("sf_fork", {"WIDTH": self.bits})

    def build_hls_process(self, name: str) -> HlsProcess:
        return HlsProcess(format_template("fork", self.bits, self.pixel_beats), self.bits)


@dataclass(frozen=True)
class UpsizerKernel(StreamKernel):
    """Collects beats of `input_bits` bits into beats of `bits` bits."""

    latency = latencies.UPSIZER
    input_bits: int

    @property
    def _part_count(self) -> int:
        return -(-self.bits // self.input_bits)

    @property
    def _parameters(self) -> dict[str, int]:
        sizes = self.input_bits, self._part_count, self.bits, self.pixel_beats
        return dict(zip(("IN_BITS", "BEATS", "OUT_BITS", "PIXEL_BEATS"), sizes, strict=True))

    def build_rtl_instance(self) -> RtlInstance:
        return RtlInstance("sf_upsizer", self._parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        function = format_template("upsize", *self._parameters.values())
        return HlsProcess(function, self.bits, inner_bits=self.input_bits * self._part_count)

    def estimate_resources(self) -> Resources:
        lut = 2 + estimate_counter_luts(self._part_count)
        if self.pixel_beats % self._part_count:
            lut += self._part_count + estimate_counter_luts(self.pixel_beats)
        return Resources(lut)


@dataclass(frozen=True)
class DownsizerKernel(StreamKernel):
    """Splits beats of `input_bits` bits into beats of `bits` bits."""

    input_bits: int

    @property
    def _part_count(self) -> int:
        return -(-self.input_bits // self.bits)

    @property
    def latency(self) -> int:
        return latencies.compute_downsizer_latency(self._part_count)

    @property
    def _parameters(self) -> dict[str, int]:
        return {"IN_BITS": self.input_bits, "OUT_BITS": self.bits, "PIXEL_BEATS": self.pixel_beats}

    def build_rtl_instance(self) -> RtlInstance:
        return RtlInstance("sf_downsizer", self._parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        return HlsProcess(format_template("downsize", *self._parameters.values()), self.bits)

    def estimate_resources(self) -> Resources:
        part_count = self._part_count
        lut = self.latency + estimate_counter_luts(part_count) + self.bits * ((part_count + 1) // 3)
        is_padded = self.pixel_beats % part_count != 0
        return Resources(lut + is_padded * estimate_counter_luts(self.pixel_beats))


@dataclass(frozen=True)
class SliceKernel(Kernel):
    """Outputs `bits` bits, starting at bit `low`, of the beats in `beat_range` of each pixel."""

    has_user_input = False
    bits: int
    input_bits: int
    low: int
    input_beats: int = 1  # per pixel
    beat_range: range = range(1)

    @classmethod
    def create_identity(cls, bits: int, pixel_beats: int) -> "SliceKernel":
        return cls(bits, bits, 0, pixel_beats, range(pixel_beats))

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.bits)

    @property
    def _parameters(self) -> dict[str, int]:
        return {
            "IN_BITS": self.input_bits,
            "LOW": self.low,
            "OUT_BITS": self.bits,
            "IN_BEATS": self.input_beats,
            "FIRST_BEAT": self.beat_range.start,
            "OUT_BEATS": len(self.beat_range),
        }

    def build_rtl_instance(self) -> RtlInstance:
        return RtlInstance("sf_slice", self._parameters)

    def build_hls_process(self, name: str) -> HlsProcess:
        return HlsProcess(format_template("slice", *self._parameters.values()), self.bits)

    def estimate_resources(self) -> Resources:
        is_filter = len(self.beat_range) < self.input_beats
        return Resources(is_filter * (2 + estimate_counter_luts(self.input_beats)))


@dataclass(frozen=True)
class JoinKernel(Kernel):
    """Concatenates the channels of two inputs, and extends their elements to `value_range`."""

    inputs: tuple[Tensor, ...]
    value_range: IntRange

    def _describe_inputs(self, size_name: str, unit_channels: int) -> dict[str, int | str]:
        """Return each input's size in units of `unit_channels` channels, and its element type."""
        names = size_name, "IN_BITS", "SIGNED", f"OTHER_{size_name}", "OTHER_BITS", "OTHER_SIGNED"
        values = (
            value
            for _, shape, values in self.inputs
            for value in (shape[0] // unit_channels, values.bits, values.signed)
        )
        return dict(zip((*names, "BITS"), (*values, self.value_range.bits), strict=True))


def _format_flags(parameters: dict[str, int | str]) -> dict[str, int | str]:
    """Return `parameters` with each bool as a Verilog literal."""
    pairs = parameters.items()
    return {key: format_literal(item, 1) if isinstance(item, bool) else item for key, item in pairs}


@dataclass(frozen=True)
class ConcatKernel(JoinKernel):
    """Outputs a beat of each input in one beat. `inputs` have the channel count of one beat."""

    pixel_beats: int = 1

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(sum(tensor.shape[0] for tensor in self.inputs) * self.value_range.bits)

    def build_rtl_instance(self) -> RtlInstance:
        return RtlInstance("sf_concat", _format_flags(self._describe_inputs("CHANNELS", 1)))

    def build_hls_process(self, name: str) -> HlsProcess:
        arguments = *self._describe_inputs("CHANNELS", 1).values(), self.pixel_beats
        return HlsProcess(format_template("concat", *arguments), self.output_widths.data)

    def estimate_resources(self) -> Resources:
        return Resources(2)


@dataclass(frozen=True)
class InterleaverKernel(JoinKernel):
    """Outputs a pixel's beats of the first input, and then those of the second."""

    beat_channels: int

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.beat_channels * self.value_range.bits)

    @property
    def _parameters(self) -> dict[str, int | str]:
        return {
            "CHANNELS": self.beat_channels,
            **self._describe_inputs("BEATS", self.beat_channels),
        }

    def build_rtl_instance(self) -> RtlInstance:
        return RtlInstance("sf_interleaver", _format_flags(self._parameters))

    def build_hls_process(self, name: str) -> HlsProcess:
        function = format_template("interleave", *self._parameters.values())
        return HlsProcess(function, self.output_widths.data)

    def estimate_resources(self) -> Resources:
        beats = sum(tensor.shape[0] for tensor in self.inputs) // self.beat_channels
        return Resources(3 + estimate_counter_luts(beats) + self.output_widths.data)
