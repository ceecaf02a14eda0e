"""The result of a verification."""

from dataclasses import dataclass, field

import numpy as np


@dataclass
class Difference:
    """How two versions of a tensor differ, over all frames.

    Attributes:
        value_count: The number of values that were compared.
        mismatch_count: The number that differ.
        rounding_count: The number of mismatches that float32 rounding explains.
        max_error: The largest difference: in LSBs for a quantized tensor, and else absolute.
    """

    value_count: int = 0
    mismatch_count: int = 0
    rounding_count: int = 0
    max_error: float = 0

    @property
    def fault_count(self) -> int:
        """The number of mismatches that float32 rounding does not explain."""
        return self.mismatch_count - self.rounding_count

    def add_frame(self, actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Count one frame's values, and return the mask of its mismatches."""
        if actual.shape != expected.shape:  # a host node's shape may depend on its input's values
            actual, expected = np.full(expected.shape, np.inf), np.zeros(expected.shape)
        are_both_nan = (actual != actual) & (expected != expected)
        mask = np.asarray((actual != expected) & ~are_both_nan)
        self.value_count += mask.size
        self.mismatch_count += int(mask.sum())
        if mask.any() and actual.dtype.kind in "biuf":
            errors = np.abs(actual[mask].astype(np.float64) - expected[mask])
            self.max_error = max(self.max_error, float(np.where(errors >= 0, errors, np.inf).max()))
        return mask


@dataclass
class LayerComparison:
    """The comparison of one layer: the nodes that lead to one quantized or host tensor.

    Attributes:
        name: The name of its main ONNX node.
        op: That node's op type.
        node_names: The names of all its ONNX nodes.
        is_quantized: Whether its output is quantized, so that errors are in LSBs.
        model: The golden model against the ONNX model, given the ONNX model's input to this layer.
        hardware: The backend against the golden model, given the backend's own input to this
            layer. Each key names an observed stream, such as "segment0/layer3".
        parameter_faults: Descriptions of its wrong weights and memory files, whether or not they
            affect the frames.
    """

    name: str
    op: str
    node_names: tuple[str, ...]
    is_quantized: bool
    model: Difference = field(default_factory=Difference)
    hardware: dict[str, Difference] = field(default_factory=dict)
    parameter_faults: list[str] = field(default_factory=list)

    @property
    def has_fault(self) -> bool:
        """Whether it differs by more than float32 rounding explains."""
        differences = self.model, *self.hardware.values()
        return bool(self.parameter_faults) or any(item.fault_count for item in differences)

    def format_error(self, difference: Difference) -> str:
        """Return the `max_error` of `model` or of an entry of `hardware`, with its unit."""
        is_in_lsbs = self.is_quantized or difference is not self.model
        return f"{difference.max_error:,.0f} LSB" if is_in_lsbs else f"{difference.max_error:.3g}"


@dataclass(frozen=True)
class Verification:
    """The result of `verify`.

    Attributes:
        backend: The backend that was checked.
        layers: The comparison of each layer, in execution order.
        outputs: The golden model's outputs against the ONNX model's, when each runs from the
            model's input, so that differences propagate.
    """

    backend: str
    layers: tuple[LayerComparison, ...]
    outputs: Difference

    @property
    def first_difference(self) -> LayerComparison | None:
        """The first layer that differs at all."""
        return next((row for row in self.layers if row.model.mismatch_count or row.has_fault), None)

    @property
    def first_fault(self) -> LayerComparison | None:
        """The first layer that differs by more than float32 rounding explains."""
        return next((layer for layer in self.layers if layer.has_fault), None)

    @property
    def verdict(self) -> str:
        """One line that names the first layer that differs, by how much, and why."""
        if layer := self.first_fault:
            return self._describe_fault(layer)
        if not (layer := self.first_difference):
            return f"all {len(self.layers)} layers equal the model on {self.backend}"
        cause = "a rounding tie explains" if layer.is_quantized else "float32 rounding explains"
        return (
            f"layer {layer.name!r} is the first that differs from the model, "
            f"{_describe_difference(layer, layer.model)}, and {cause} each; no layer "
            f"differs on {self.backend} by more than float32 rounding explains"
        )

    def _describe_fault(self, layer: LayerComparison) -> str:
        stream = next((name for name, item in layer.hardware.items() if item.fault_count), None)
        fix = "compile the design from this model again"
        if layer.model.fault_count:
            problem = (
                f"(nodes {', '.join(map(repr, layer.node_names))}) differs from the model "
                f"{_describe_difference(layer, layer.model)}, and float32 rounding does not "
                f"explain {layer.model.fault_count:,} of them"
            )
        elif stream:
            problem = (
                f"({stream}) differs on {self.backend} from the golden model "
                f"{_describe_difference(layer, layer.hardware[stream])}, which no rounding explains"
            )
            if self.backend == "pynq":
                fix = "a board shows only a segment's outputs; locate the fault with --backend rtl"
        else:
            problem = "differs, although these frames do not show it"
        return "; ".join([f"layer {layer.name!r} {problem}", *layer.parameter_faults[:1], fix])


def _describe_difference(layer: LayerComparison, difference: Difference) -> str:
    counts = f"{difference.mismatch_count:,} of {difference.value_count:,}"
    return f"in {counts} values, by up to {layer.format_error(difference)}"
