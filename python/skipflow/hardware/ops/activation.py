"""The descriptors and kernels of the activations: rtl/sf_requant.sv and hls/sf_activation.hpp."""

import string
from typing import ClassVar, cast

import numpy as np

from skipflow.hardware import latencies
from skipflow.hardware.bits import pack_memory_words
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.kernels.bank_tagger import build_operand_kernels
from skipflow.hardware.kernels.base import BeatWidths, HlsProcess, Kernel, LayerKernel, RtlInstance
from skipflow.hardware.kernels.literals import format_initializer, format_literal, format_template
from skipflow.hardware.layer import Layer
from skipflow.hardware.ops.descriptor import ElementwiseDescriptor, register_descriptor
from skipflow.hardware.resources import Resources, count_bram_blocks, count_rom_luts
from skipflow.ir.op import Activation
from skipflow.ir.requant import Requant
from skipflow.ir.threshold_table import ThresholdTable

_MIN_BLOCK_DEPTH = 512  # a table this deep is in block RAM, as in sf_pkg's is_block_table
_MIN_BLOCK_ROWS = 256  # the same for the parameters of uniform thresholds, as in sf_requant
_LEVEL_DIGITS = string.digits + string.ascii_lowercase


class ActivationKernel(LayerKernel[Layer]):
    """An array of identical units, one for each channel of an output beat."""

    uses_output_frame, role = True, "requant"

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.folding.beat_channels * self.layer.output.value_range.bits)

    @property
    def _row_count(self) -> int:
        return self.layer.bank_count * self.folding.count_output_beats(self.layer)

    @property
    def _parameters(self) -> dict[str, int | str]:
        return {
            "PE": self.folding.pe,
            "FOLDS": self.folding.count_folds(self.layer),
            "BEAT_CHANNELS": self.folding.beat_channels,
            "BANKS": self.layer.bank_count,
            "SUM_BITS": self.layer.accumulator_range.bits,
            "BITS": self.layer.output.value_range.bits,
        }

    def _build_process(self, name: str, cpp_type: str, **members: np.ndarray) -> HlsProcess:
        """Return the process, with a constant `name` of `cpp_type` that holds `members`."""
        sizes = (value for key, value in self._parameters.items() if key != "BANKS")
        contents = ", ".join(format_initializer(table.swapaxes(0, 1)) for table in members.values())
        constants = (f"static {cpp_type} const {name} = {{{contents}}};",)
        pragmas = (f"array_partition variable={name}.{key} type=complete dim=1" for key in members)
        function = format_template("activate", *sizes)
        return HlsProcess(function, self.output_widths.data, (name,), constants, (*pragmas,))

    def _sum_units(self, lut: float, bram: float = 0) -> Resources:
        """Return the resources of all units and their input multiplexers, from one unit's."""
        unit_count = self.folding.beat_channels
        lut += self.layer.accumulator_range.bits * ((self.folding.pe // unit_count + 1) // 3)
        return Resources(unit_count * lut, 0, unit_count * bram)


class RequantKernel(ActivationKernel):
    """Each unit divides by the spacing of uniform thresholds; see `hardware.requant_params`."""

    @property
    def latency(self) -> int:
        bits, has_divider = self.layer.output.value_range.bits, not self.layer.requant_params.shifts
        return latencies.compute_requant_latency(bits, has_divider, self._is_block_rom)

    @property
    def _is_block_rom(self) -> bool:
        return self._row_count >= _MIN_BLOCK_ROWS

    @property
    def _channel_params(self) -> np.ndarray:
        """Python integers, which may exceed 64 bits. NumPy pads with its own integer type."""
        params = self.folding.group_by_beat(np.array(self.layer.requant_params.banks, object))
        return np.vectorize(int, [object])(params)

    def build_rtl_instance(self) -> RtlInstance:
        params, words = self.layer.requant_params, []
        widths = params.field_bits[::-1] * self.folding.beat_channels
        for row in self._channel_params.reshape(self._row_count, -1).tolist():
            word = 0
            for value, bits in zip(row[::-1], widths, strict=True):
                word = word << bits | value % 2**bits
            words.append(word)
        parameters: dict[str, int | str] = {
            "FRACTION_BITS": params.fraction_bits,
            "OFFSET_BITS": params.field_bits.offset,
            "STEP_BITS": params.field_bits.step,
            "TIE_BITS": params.field_bits.tie,
            "MIN": self.layer.output.value_range.low,
            "MAX": self.layer.output.value_range.high,
            "SHIFTS": format_literal(params.shifts, 1),
        }
        memories, paths = {"params.mem": words}, {"PARAMS_FILE": "params.mem"}
        return RtlInstance("sf_requant", self._parameters | parameters, memories, paths)

    def build_hls_process(self, name: str) -> HlsProcess:
        params, outputs = self.layer.requant_params, self.layer.output.value_range
        sizes = self._row_count, self.folding.beat_channels, self.layer.accumulator_range.bits
        widths = params.fraction_bits, params.field_bits.offset, params.field_bits.step
        output_format = outputs.bits, outputs.low, outputs.high
        cpp_type = format_template("RampActivation", *sizes, *widths, *output_format, params.shifts)
        # An ap_int beyond the range of a C++ literal is initialized from a string.
        quote = np.frompyfunc(lambda value: value if abs(value) < 2**63 else str(value), 1, 1)
        return self._build_process(name, cpp_type, m_ramps=quote(self._channel_params))

    def estimate_resources(self) -> Resources:
        params, bits = self.layer.requant_params, self.layer.output.value_range.bits
        widths = params.field_bits
        lut = 2 * (widths.offset + widths.tie - 1)
        lut += bits * (3 if params.shifts else widths.step + 4)
        if self._is_block_rom:
            rom_width = self.folding.beat_channels * sum(widths)
            return self._sum_units(lut)._replace(
                bram36=count_bram_blocks(self._row_count, rom_width)
            )
        # Beside the unit's deeper logic, Yosys maps a deep ROM to more and smaller LUTs.
        rom_factor = 0.7 if self._row_count <= 32 else 2 if self._row_count <= 64 else 2.7
        return self._sum_units(lut + rom_factor * count_rom_luts(self._row_count, sum(widths)))


class ThresholdTableKernel(ActivationKernel):
    """Each unit does a pipelined binary search, with one memory for each level."""

    @property
    def latency(self) -> int:
        block_table_count = sum(depth >= _MIN_BLOCK_DEPTH for depth in self._table_depths)
        return latencies.compute_threshold_table_latency(self._search_depth, block_table_count)

    @property
    def _ops(self) -> tuple[ThresholdTable, ...]:
        return cast("tuple[ThresholdTable, ...]", self.layer.activations)

    @property
    def _table_depths(self) -> list[int]:
        row_count = self.layer.bank_count if self._is_shared else self._row_count
        return [row_count << level for level in range(self._search_depth + 1)]

    @property
    def _table_widths(self) -> list[int]:
        threshold_widths = [self.layer.accumulator_range.bits] * self._search_depth
        return [*threshold_widths, self.layer.output.value_range.bits]

    @property
    def _search_depth(self) -> int:
        return max(op.thresholds.shape[1] for op in self._ops).bit_length()

    @property
    def _is_shared(self) -> bool:
        """Whether all channels use one table."""
        return all(len(op.thresholds) == 1 for op in self._ops)

    def _stack_banks(self, banks: list[np.ndarray], length: int) -> np.ndarray:
        """Return [row, unit, entry], with each row padded to `length` with its last entry."""
        channels = 1 if self._is_shared else self.layer.output.shape[0]
        padded = [np.pad(rows, ((0, 0), (0, length - rows.shape[1])), "edge") for rows in banks]
        table = np.stack([np.broadcast_to(rows, (channels, length)) for rows in padded])
        return table if self._is_shared else self.folding.group_by_beat(table)

    def _build_tables(self) -> tuple[np.ndarray, np.ndarray]:
        length = 2**self._search_depth
        thresholds = self._stack_banks([op.thresholds for op in self._ops], length - 1)
        return thresholds, self._stack_banks([op.output_values for op in self._ops], length)

    def build_rtl_instance(self) -> RtlInstance:
        (thresholds, outputs), depth = self._build_tables(), self._search_depth
        strides = [2**depth >> level for level in range(depth)]
        tables = [*(thresholds[..., stride // 2 - 1 :: stride] for stride in strides), outputs]
        memories = {
            f"thresholds{unit:02x}{digit}.mem": pack_memory_words(table[:, unit].ravel(), bits)
            for digit, table, bits in zip(_LEVEL_DIGITS, tables, self._table_widths, strict=False)
            for unit in range(thresholds.shape[1])
        }
        parameters = self._parameters
        parameters.update(SEARCH_DEPTH=depth, SHARED=format_literal(self._is_shared, 1))
        paths = {"THRESHOLD_FILE_PREFIX": "thresholds"}
        return RtlInstance("sf_requant", parameters, memories, paths)

    def build_hls_process(self, name: str) -> HlsProcess:
        (thresholds, outputs), sum_bits = self._build_tables(), self.layer.accumulator_range.bits
        output_bits = self.layer.output.value_range.signed_bits
        sizes = *thresholds.shape[:2], self._row_count // len(thresholds), self._search_depth
        cpp_type = format_template("ThresholdTableActivation", *sizes, sum_bits, output_bits)
        return self._build_process(name, cpp_type, m_thresholds=thresholds, m_outputs=outputs)

    def estimate_resources(self) -> Resources:
        roms = list(zip(self._table_depths, self._table_widths, strict=True))
        lut = sum(count_rom_luts(*rom) for rom in roms if rom[0] < _MIN_BLOCK_DEPTH)
        bram = sum(count_bram_blocks(*rom) for rom in roms if rom[0] >= _MIN_BLOCK_DEPTH)
        return self._sum_units(sum(self._table_widths[:-1]) + lut, bram)


class ActivationDescriptor(ElementwiseDescriptor[Activation, Layer]):
    """An activation follows a foldable op in its layer, or else is a layer of its own."""

    kernel_class: ClassVar[type[ActivationKernel]]
    label = "Activation"

    @property
    def bank_key(self) -> object:
        return self.op.output_range

    def build_kernels(self, layer: Layer, plan: LayerPlan) -> list[Kernel]:
        kernel = self.kernel_class(layer, plan)
        return [kernel] if layer.ops else [*build_operand_kernels(layer, plan), kernel]


@register_descriptor(Requant)
class RequantDescriptor(ActivationDescriptor):
    kernel_class = RequantKernel


@register_descriptor(ThresholdTable)
class ThresholdTableDescriptor(ActivationDescriptor):
    kernel_class = ThresholdTableKernel
