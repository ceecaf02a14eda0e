"""The configuration of the Im2Col's line buffer. The pool scans a frame in the same way."""

from typing import NamedTuple

from skipflow.hardware.kernels.literals import format_literal, format_template
from skipflow.hardware.layer import Layer, Tensor
from skipflow.hardware.resources import RamStyle, Resources, estimate_memory
from skipflow.ir.window import Window


class LineBuffer(NamedTuple):
    source: Tensor
    window: Window
    pad_value: int
    beats: int = 1  # in a pixel
    ram_style: RamStyle = RamStyle.DEFAULT

    @classmethod
    def from_layer(
        cls, layer: Layer, pad_value: int, beats: int = 1, ram_style: RamStyle = RamStyle.DEFAULT
    ) -> "LineBuffer":
        assert layer.window is not None
        return cls(layer.first_input, layer.window, pad_value, beats, ram_style)

    def build_rtl_parameters(self) -> dict[str, int | str]:
        (height_axis, width_axis), value_range = self.window.axes, self.source.value_range
        return {
            "CHANNELS": self.source.shape[0],
            "BITS": value_range.bits,
            "SIGNED": format_literal(value_range.signed, 1),
            "KERNEL_H": height_axis.kernel_size,
            "KERNEL_W": width_axis.extent,
            "STRIDE_H": height_axis.stride,
            "STRIDE_W": width_axis.stride,
            "PAD_TOP": height_axis.pad_begin,
            "PAD_LEFT": width_axis.pad_begin,
            "PAD_BOTTOM": height_axis.pad_end,
            "PAD_RIGHT": width_axis.pad_end,
            "PAD_VALUE": format_literal(self.pad_value, value_range.bits),
            "MAX_WIDTH": self.source.shape[2],
            "RAM_STYLE": self.ram_style.value,
        }

    def format_hls_type(self) -> str:
        _, (channels, _, width), value_range = self.source
        axes = (format_template("Axis", *axis) for axis in self.window.axes)
        pixel_format = channels // self.beats, value_range.bits, value_range.signed
        storage = width, self.beats, self.ram_style.hls_name
        return format_template("Window", *pixel_format, *axes, self.pad_value, *storage)

    def estimate_resources(self, kernel_luts: float) -> Resources:
        """Return the resources of the line buffer plus `kernel_luts` for the rest of its kernel."""
        word_bits = (self.window.height_axis.extent - 1) * self.source.pixel_bits // self.beats
        memory = estimate_memory(self.source.shape[2] * self.beats, word_bits, self.ram_style)
        return memory._replace(lut=kernel_luts + (memory.lut + 100))
