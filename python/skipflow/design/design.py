"""A design: integer graphs, and the plans for their segments that run on the FPGA."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

import numpy as np

from skipflow.design.execution import ExecutionContext
from skipflow.design.profile import Profile
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.folding import LayerPlan
from skipflow.hardware.layer import Tensor
from skipflow.hardware.network import Frame, Network
from skipflow.hardware.shared.accelerator import EnginePlan, SharedAccelerator
from skipflow.hardware.shared.config import EngineConfig
from skipflow.ir.boundary import Quantize
from skipflow.ir.graph import Graph
from skipflow.ir.op import IntegerOp
from skipflow.ir.records import stored_record
from skipflow.util.errors import SkipflowError


@stored_record("Segment", in_bitstream="resident")
@dataclass(frozen=True)
class Segment:
    """Nodes `start` to `stop` - 1 of the graph, which are one accelerator."""

    start: int
    stop: int
    plans: tuple[LayerPlan, ...]  # one for each layer
    profile: Profile | None = None  # on the calibration frames, if there were any
    in_bitstream: bool = True  # if False, a board runs the segment on its CPU
    engine: EnginePlan | None = None  # if set, it runs on the shared engine, and has no `plans`


@stored_record("Design", bank_graphs="banks")
@dataclass(frozen=True)
class Design:
    """A compiled model, as `compile_model` and `load_design` return it.

    Attributes:
        bank_graphs: One graph for each weight bank. They differ only in weights and scales.
        board: The name of the target board.
        skip: The skip mode.
        segments: The node ranges that run on the FPGA. All other nodes run on the host.
    """

    bank_graphs: tuple[Graph, ...]
    board: str
    skip: str
    segments: tuple[Segment, ...]

    @cached_property
    def networks(self) -> tuple[Network, ...]:
        """The layers of each segment."""
        graph, board = self.bank_graphs[0], BOARDS[self.board]
        shapes, tensors, networks = graph.infer_shapes(), {}, []
        for nodes in zip(*(bank.nodes for bank in self.bank_graphs), strict=True):
            name, ops = nodes[0].output, (node.op for node in nodes)
            if ranges := [op.output_range for op in ops if isinstance(op, IntegerOp | Quantize)]:
                tensors[name] = Tensor(name, shapes[name], reduce(or_, ranges))
        for segment in self.segments:
            banks = [bank.nodes[segment.start : segment.stop] for bank in self.bank_graphs]
            live_tensors = graph.get_live_tensors(segment.stop)
            networks.append(Network.from_nodes(banks, tensors, live_tensors, board, self.skip))
        return tuple(networks)

    @cached_property
    def accelerators(self) -> tuple[Accelerator, ...]:
        return tuple(
            SharedAccelerator(network, (), engine=segment.engine)
            if segment.engine
            else Accelerator(network, segment.plans)
            for network, segment in zip(self.networks, self.segments, strict=True)
        )

    @property
    def shared_accelerators(self) -> list[SharedAccelerator]:
        return [item for item in self.accelerators if isinstance(item, SharedAccelerator)]

    @property
    def engine_config(self) -> EngineConfig | None:
        """The shared engine that runs all segments, or None for a dataflow design."""
        return next((item.engine.config for item in self.segments if item.engine), None)

    @property
    def architecture(self) -> str:
        return "shared" if self.engine_config else "dataflow"

    @property
    def bitstream_accelerators(self) -> list[Accelerator]:
        pairs = zip(self.segments, self.accelerators, strict=True)
        return [accelerator for segment, accelerator in pairs if segment.in_bitstream]

    @property
    def max_size(self) -> tuple[int, int]:
        """The last two dimensions of the first input's largest frame."""
        *_, height, width = (1, *self.bank_graphs[0].inputs[0].shape)
        return height, width

    @property
    def dsp_count(self) -> int:
        if self.engine_config:
            return self.engine_config.dsp_count
        return sum(accelerator.dsp_count for accelerator in self.accelerators)

    @property
    def peak_macs(self) -> int:
        if self.engine_config:
            return self.engine_config.peak_macs
        return sum(accelerator.peak_macs for accelerator in self.accelerators)

    def iter_accelerator_frames(self, inputs: dict[str, np.ndarray], bank: int) -> Iterator[Frame]:
        """Yield each accelerator's input, for the model's input tensors `inputs` in `bank`."""
        context = ExecutionContext(self.bank_graphs[bank], inputs, bank)
        starts = (segment.start for segment in self.segments)
        return map(context.compute_accelerator_input, self.networks, starts)

    def validate_banks(self, banks: Sequence[int] | None, frame_count: int) -> Sequence[int]:
        """Return the bank of each frame (default: 0), or raise SkipflowError if one is invalid."""
        banks, last = [0] * frame_count if banks is None else banks, len(self.bank_graphs) - 1
        if len(banks) != frame_count:
            raise SkipflowError(f"banks has {len(banks)} entries; pass {frame_count}, one a frame")
        if invalid := [bank for bank in banks if not 0 <= bank <= last]:
            raise SkipflowError(f"there is no bank {invalid[0]}; pass a bank from 0 to {last}")
        return banks
