"""Splits an Ultralytics detector into a traced convolutional network and a float box decoder."""

import io
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from onnx import ModelProto, TensorProto, helper
from torch import fx, nn
from ultralytics.cfg import DEFAULT_CFG_DICT, get_cfg
from ultralytics.nn.modules import C2f, Detect
from ultralytics.nn.tasks import DetectionModel, _SafeLoad
from ultralytics.utils.loss import v8DetectionLoss

from skipflow.apps.detect.smpq import export, layers
from skipflow.apps.detect.smpq.observers import Ranges
from skipflow.training.distributed import get_device
from skipflow.util.errors import SkipflowError, summarize_error

INPUT_NAME, OUTPUT_NAME = "images", "output0"

_SCORE_RANGE = (-8.0, 7.9375)  # of the logits: steps of 1/16, and scores from 0.0003 to 0.9996
_BOX_RANGE_MARGIN = 1.25  # on the observed range, which is that of a typical batch

# Fine-tuning uses the checkpoint's values of these hyperparameters.
_INHERITED_KEYS = ["imgsz", "box", "cls", "dfl", "hsv_h", "hsv_s", "hsv_v", "flipud", "fliplr"]
_INHERITED_KEYS += ["degrees", "translate", "scale", "shear", "perspective"]
HeadOutputs = tuple[torch.Tensor, ...]  # the raw boxes at each scale, then the raw scores


class YoloModel:
    """A YOLOv8 checkpoint, prepared for SMPQ.

    Attributes:
        names: The class names, by class index.
        stride: Image dimensions must be a multiple of this.
        config: Ultralytics' hyperparameters for fine-tuning.
        network: All the convolutions, traced. It returns `HeadOutputs`.
        all_layers: The number of weights in each layer, by name.
        body: The same, for the layers outside the head.
        output_layers: The names of the layers that compute `HeadOutputs`.
        head_strides: The stride of each scale.
        bin_count: The number of box outputs for each side of a box.

    Raises:
        SkipflowError: `path` is missing, damaged, or not a YOLOv8 detection model.
    """

    def __init__(self, path: Path) -> None:
        model, train_args = _load_checkpoint(path)
        self.names: list[str] = [str(model.names[index]) for index in sorted(model.names)]
        self.stride = max(32, int(model.stride.max()))  # Ultralytics pads its images to this
        inherited = {key: train_args[key] for key in _INHERITED_KEYS if key in train_args}
        model.args = self.config = get_cfg(DEFAULT_CFG_DICT, inherited | {"mosaic": 0.0})
        self._head, self._criterion = model.model[-1], v8DetectionLoss(model.to(get_device()))
        try:
            network = layers.trace_network(_TraceableModel(model))
        except (fx.proxy.TraceError, TypeError) as error:
            message = f"cannot trace {path} ({summarize_error(error)}); pass a YOLOv8 detector"
            raise SkipflowError(message) from error
        self.network: fx.GraphModule = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        named_layers, head = layers.get_layers(network).items(), f"model.{len(model.model) - 1}."
        self.all_layers = {name: layer.conv.weight.numel() for name, layer in named_layers}
        self.body = {name: n for name, n in self.all_layers.items() if not name.startswith(head)}
        outputs = network.graph.output_node().all_input_nodes
        self.output_layers = [str(node.target) for node in outputs]
        self.head_strides: tuple[int, ...] = (*map(int, self._head.stride),)
        self.bin_count: int = self._head.reg_max

    def compute_loss(self, outputs: HeadOutputs, targets: dict[str, Any]) -> torch.Tensor:
        """Return Ultralytics' box, class and DFL losses, summed over the batch."""
        return self._criterion(_to_predictions(outputs), targets)[0].sum()

    def compute_image_losses(self, outputs: HeadOutputs, targets: dict[str, Any]) -> torch.Tensor:
        """Return the loss of each image in the batch."""
        losses = []
        for index in range(len(outputs[0])):
            mask = targets["batch_idx"] == index
            labels = {key: targets[key][mask] for key in ("cls", "bboxes", "batch_idx")}
            labels["batch_idx"] *= 0
            losses.append(self.compute_loss(tuple(maps[index, None] for maps in outputs), labels))
        return torch.stack(losses)

    def get_output_ranges(self, ranges: Ranges) -> list[tuple[float, float]]:
        """Return the range in which to quantize each output, from the observed `ranges`."""
        box_nodes = self.network.graph.output_node().all_input_nodes[: len(self.head_strides)]
        lows, highs = zip(*(ranges[node.name] for node in box_nodes), strict=True)
        box_range = _BOX_RANGE_MARGIN * min(lows), _BOX_RANGE_MARGIN * max(highs)
        return [box_range] * len(box_nodes) + [_SCORE_RANGE] * len(box_nodes)

    def export_qonnx(self, network: fx.GraphModule, image_size: int) -> ModelProto:
        """Export `network` and the decoder for one square image, with Ultralytics' metadata.

        The port shapes are static, because Ultralytics runs a dynamic model at 640 pixels whatever
        its training size. The rest of the graph is dynamic, so `compile --max-size` can resize it.
        """
        detector = _NetworkWithDecoder(export.freeze_for_export(network), self._head).cpu()
        example_input = torch.zeros(1, 3, 2 * self.stride, 2 * self.stride)
        names = {"input_names": [INPUT_NAME], "output_names": [OUTPUT_NAME]}
        axes = {INPUT_NAME: {2: "height", 3: "width"}}
        model = export.export_qonnx(detector, example_input, dynamic_axes=axes, **names)
        anchor_count = sum((image_size // stride) ** 2 for stride in self.head_strides)
        shapes = ((1, 3, image_size, image_size), (1, 4 + len(self.names), anchor_count))
        for port, shape in zip((*model.graph.input, *model.graph.output), shapes, strict=True):
            port.CopyFrom(helper.make_tensor_value_info(port.name, TensorProto.FLOAT, shape))
        metadata = {"task": "detect", "stride": self.stride, "batch": 1, "channels": 3}
        metadata |= {"imgsz": [image_size, image_size], "names": dict(enumerate(self.names))}
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        return model


def _load_checkpoint(path: Path) -> tuple[DetectionModel, dict[str, Any]]:
    """Return the model and its training arguments. Only Ultralytics' standard classes may load.

    Ultralytics never sees `path`: its `torch_safe_load` removes apostrophes, replaces YOLOv3 and
    YOLOv5 file names, and looks for the resulting name on GitHub.
    """
    if not path.is_file():
        raise SkipflowError(f"{path} does not exist; pass your detector's .pt file")
    try:
        with _SafeLoad.loading(io.BytesIO(contents := path.read_bytes())):
            checkpoint = torch.load(io.BytesIO(contents), map_location="cpu", weights_only=True)
        model = (checkpoint.get("ema") or checkpoint["model"]).float().eval()
    except Exception as error:
        cause = "is not a complete Ultralytics checkpoint with standard layers"
        raise SkipflowError(f"{path} {cause}; pass the .pt file that `yolo train` wrote") from error
    head = model.model[-1] if isinstance(model, DetectionModel) else model
    if type(head) is not Detect or model.yaml.get("channels", 3) != 3:
        cause = "is not an RGB detector with Ultralytics' standard Detect head"
        raise SkipflowError(f"{path} {cause}; pass a YOLOv8, YOLO11 or YOLO26 detector")
    if head.cv2 is None:
        cause = "was fused, which removed the one-to-many head that NMS needs"
        raise SkipflowError(f"{path} {cause}; pass the .pt file that `yolo train` wrote")
    head.end2end = False  # YOLO26's one-to-one head is not used
    return model, checkpoint.get("train_args") or {}


def _to_predictions(outputs: HeadOutputs) -> dict[str, Any]:
    """Convert `outputs` to the format of Ultralytics' loss and decoder."""
    branches = outputs[: len(outputs) // 2], outputs[len(outputs) // 2 :]
    boxes, scores = (torch.cat([maps.flatten(2) for maps in branch], dim=2) for branch in branches)
    return {"boxes": boxes, "scores": scores, "feats": list(branches[0])}


class _HeadConvolutions(nn.Module):
    """Replaces the `Detect` head with only its convolutions. The attribute names are the head's."""

    def __init__(self, head: Detect) -> None:
        super().__init__()
        self.cv2, self.cv3, self.f, self.i = head.cv2, head.cv3, head.f, head.i

    def forward(self, features: list[torch.Tensor]) -> HeadOutputs:
        branches = (zip(branch, features, strict=True) for branch in (self.cv2, self.cv3))
        return tuple(convs(feature) for branch in branches for convs, feature in branch)


class _TraceableModel(nn.Module):
    """The model without its box decoder, in a form that torch.fx can trace."""

    def __init__(self, model: DetectionModel) -> None:
        super().__init__()
        *body, head = deepcopy(model.model)
        self.model, self.save = nn.Sequential(*body, _HeadConvolutions(head)), model.save
        for block in self.modules():
            if isinstance(block, C2f):
                block.__class__ = _TraceableC2f

    def forward(self, images: torch.Tensor) -> HeadOutputs:
        return DetectionModel._predict_once(self, images)


class _TraceableC2f(C2f):
    forward = C2f.forward_split


class _NetworkWithDecoder(nn.Module):
    """Computes boxes and scores from images, in the output format of Ultralytics' own model."""

    def __init__(self, network: nn.Module, head: Detect) -> None:
        super().__init__()
        self.network, self.head = network, deepcopy(head)
        self.head.dynamic = True

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head._inference(_to_predictions(self.network(images)))
