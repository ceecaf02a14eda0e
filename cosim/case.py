"""A bench's input and expected output. The simulator imports this, so it must import quickly."""

from dataclasses import dataclass


@dataclass
class Stream:
    """The beats of one AXI-Stream."""

    signals: dict[str, list[int]]  # each beat's value of tdata, and of tuser and tlast if present
    dont_care_masks: list[int] | None = None  # for each beat, the tdata bits that are not compared

    def __len__(self) -> int:
        return len(self.signals["tdata"])


@dataclass
class Case:
    """The streams of one simulation, by port prefix."""

    inputs: dict[str, Stream]
    outputs: dict[str, Stream]
    cycles: range | None  # expected from the first input beat to the last output beat, unstalled
    latency: int | None = None  # from the first beat of the first input to the first output beat
    is_double_rate: bool = False  # the design uses its doubled clock
    timeout_cycles: int = 5_000  # consecutive cycles with no transfer
