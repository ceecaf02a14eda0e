"""The real-time deblurrer's hardware: a network, a tile restorer and an edge engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from skipflow.apps.deblur.edge_engine_rtl import build_edge_engine
from skipflow.apps.deblur.edge_pyramid import EdgePyramidConfig
from skipflow.apps.deblur.fixed_point.config import CoreConfig
from skipflow.apps.deblur.fixed_point.program import Program, StageScales, build_program
from skipflow.apps.deblur.fixed_point.rtl import build_rtl_instance
from skipflow.apps.deblur.realtime import top
from skipflow.apps.deblur.realtime.packets import BEAT_BYTES
from skipflow.apps.deblur.receptive_field import compute_receptive_field
from skipflow.design.design import Design
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.bits import FRAME_HEADER_BITS
from skipflow.hardware.codegen.rtl_top import TOP_MODULE
from skipflow.hardware.kernels.base import RtlInstance
from skipflow.ir.boundary import Dequantize, Quantize
from skipflow.ir.graph import Graph
from skipflow.ir.integers import IntRange
from skipflow.util.errors import SkipflowError
from skipflow.util.files import compute_digest

_CODE_RANGE = IntRange(-128, 127)
_EDGE_SCALES = StageScales(1 / 128, 1 / 256)  # fixed in sf_edge_engine
_PACKET_VERSION = 1  # part of the bitstream ID


@dataclass(frozen=True)
class RealtimeAccelerator:
    """The parts that the generated top level joins. It has the three streams of an accelerator."""

    network: Accelerator
    core: CoreConfig
    program: Program
    pyramid: EdgePyramidConfig | None  # None if there is no edge engine

    double_rate: ClassVar[bool] = False

    @property
    def input_ports(self) -> dict[str, int]:
        return {"frame_V": FRAME_HEADER_BITS, "in0_V": 8 * BEAT_BYTES}

    @property
    def output_ports(self) -> dict[str, int]:
        return {"out0_V": 8 * BEAT_BYTES}

    @cached_property
    def instances(self) -> dict[str, RtlInstance]:
        """The tile restorer and any edge engine, by instance name."""
        instances = {"restorer": build_rtl_instance(self.core, self.program)}
        if self.pyramid:
            first_bank, max_size = len(self.program.stages), (self.core.size, self.core.size)
            instances["edges"] = build_edge_engine(self.pyramid, first_bank, max_size, channels=3)
        return instances

    @cached_property
    def identities(self) -> tuple[int, int]:
        """The bitstream IDs for tile packets and for frames of the network alone."""
        contents = repr((_PACKET_VERSION, self.network.identity, self.instances))
        return int(compute_digest([contents])[:16], 16), self.network.identity

    def generate_files(self, name: str = TOP_MODULE, memory_prefix: str = "") -> dict[str, str]:
        """Return the RTL of the top module `name`, as `rtl_top.generate_files` does."""
        return top.generate_files(self, self.network, self.instances, name, memory_prefix)


def build_realtime_accelerator(
    design: Design, weights: Sequence[float], pyramid: EdgePyramidConfig | None, core: CoreConfig
) -> RealtimeAccelerator:
    """Join a deblurrer's network to a tile restorer and an edge engine.

    Args:
        design: The network, with a weight bank for each stage and then for each edge pass.
        weights: The prior's weight in the first deconvolution, then in each stage's.
        pyramid: The levels of the edge passes, if there are any.
        core: The tile restorer's parameters.

    Returns:
        The hardware's description.

    Raises:
        SkipflowError: The hardware cannot drive this network.
    """
    scales, stage_count = [*map(_get_scales, design.bank_graphs)], len(weights) - 1
    (network, *other_segments), field = (
        design.accelerators,
        compute_receptive_field(design.bank_graphs[0]),
    )
    ports = (*network.network.inputs, *network.network.outputs)
    requirements = {
        "one input and one output channel": [port.shape[0] for port in ports] == [1, 1]
        and network.output_ports == {"out0_V": 8},
        "no host layer": not other_segments,
        "a single-rate design": not network.double_rate,
        f"a max_size of {core.size} or more": min(design.max_size) >= core.size,
        f"no stride, and fewer than {core.network_row_count - 2} layers": field.block_size == 1
        and field.halo < core.network_row_count - 2,
        "edge passes with scales of 1/128 and 1/256": {*scales[stage_count:]} <= {_EDGE_SCALES},
    }
    for requirement, is_met in requirements.items():
        if not is_met:
            raise _describe_unmet(requirement)
    return RealtimeAccelerator(network, core, build_program(weights, scales[:stage_count]), pyramid)


def _get_scales(graph: Graph) -> StageScales:
    match graph.nodes[0].op, graph.nodes[-2].op, graph.nodes[-1].op:
        case Quantize(zero_point=0) as first, last, Dequantize(offsets=(0,), relu=False) as output:
            if first.output_range == getattr(last, "output_range", None) == _CODE_RANGE:
                return StageScales(float(first.scale), float(output.slopes[0]))
    raise _describe_unmet("one signed 8-bit input and output channel")


def _describe_unmet(requirement: str) -> SkipflowError:
    hint = "train the model with the `dncnn` preset, or use it without `realtime:`"
    return SkipflowError(f"the real-time deblurrer needs a network with {requirement}; {hint}")
