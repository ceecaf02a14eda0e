"""The interface between the kernels and their users: the code generators and the planner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple

from skipflow.hardware.bits import format_hex_lines
from skipflow.hardware.folding import Folding, LayerPlan
from skipflow.hardware.layer import LayerT
from skipflow.hardware.resources import RamStyle, Resources


class BeatWidths(NamedTuple):
    """The bits of a stream's tdata, tuser and tlast."""

    data: int
    user: int = 0
    last: int = 0


@dataclass(frozen=True)
class RtlInstance:
    """The RTL module of a kernel, with its parameters and memory contents."""

    module: str
    parameters: Mapping[str, int | str]  # a string is a Verilog literal
    memories: dict[str, list[int]] = field(default_factory=dict)  # by file name suffix
    paths: dict[str, str] = field(default_factory=dict)  # parameter name: file name suffix

    def resolve_parameters(self, name: str) -> dict[str, int | str]:
        """Return all parameters, for an instance whose memory file names start with `name`."""
        paths = {key: f'"{name}_{suffix}"' for key, suffix in self.paths.items()}
        return {**self.parameters, **paths}

    def generate_memory_files(self, name: str) -> dict[str, str]:
        return {f"{name}_{end}": format_hex_lines(words) for end, words in self.memories.items()}


@dataclass(frozen=True)
class HlsProcess:
    """The HLS function of a kernel, which is one process of the dataflow region."""

    function: str  # called with a frame header, the input and output streams, and `arguments`
    bits: int  # of an output beat
    arguments: tuple[str, ...] = ()
    constants: tuple[str, ...] = ()  # declarations that it needs
    pragmas: tuple[str, ...] = ()  # for those declarations
    depth: int = 2  # of its output stream
    inner_bits: int = 0  # of the widest word or stream within it
    ram_style: RamStyle = RamStyle.DEFAULT  # of its output stream


class Kernel(ABC):
    """A hand-written module that exists both in RTL and in HLS."""

    has_frame_port: ClassVar[bool] = False  # its RTL has a frame header input
    has_fast_clock: ClassVar[bool] = False  # its RTL has a clk2x_i input
    has_buffer: ClassVar[bool] = False  # the netlist may replace its field `ram_style`
    has_user_input: ClassVar[bool] = True  # its RTL input has a tuser, if the stream does
    uses_output_frame: ClassVar[bool] = False  # its HLS is passed the output's frame header

    @property
    def role(self) -> str:
        """The suffix of its instance name and of its memory file names."""
        return type(self).__name__.removesuffix("Kernel").lower()

    @property
    @abstractmethod
    def output_widths(self) -> BeatWidths:
        """The widths of its output stream."""

    @abstractmethod
    def build_rtl_instance(self) -> RtlInstance: ...

    @abstractmethod
    def build_hls_process(self, name: str) -> HlsProcess: ...

    @property
    def latency(self) -> int:
        """Cycles from an input handshake to the result's TVALID; see `hardware.latencies`."""
        return 0

    def estimate_resources(self) -> Resources:
        return Resources(4)


@dataclass(frozen=True)
class LayerKernel(Kernel, Generic[LayerT]):
    """A kernel that a layer and its plan configure. By default it outputs the layer's beats."""

    layer: LayerT
    plan: LayerPlan
    ram_style: RamStyle = field(default=RamStyle.DEFAULT, kw_only=True)  # if it has a buffer

    @property
    def folding(self) -> Folding:
        return self.plan.folding

    @property
    def output_widths(self) -> BeatWidths:
        return BeatWidths(self.folding.beat_channels * self.layer.output.value_range.bits)
