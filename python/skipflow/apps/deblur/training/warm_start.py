"""Initializes a float network from a compiled deblurrer, which may have another stage count."""

import math
from pathlib import Path

import numpy as np
import torch
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.fold_constants import FoldConstants

from skipflow.apps.deblur.model import list_bank_files, load_deblurrer
from skipflow.apps.deblur.stage_config import StageConfig
from skipflow.apps.deblur.training.network import DeblurNetwork
from skipflow.apps.deblur.training.recipe import Recipe
from skipflow.apps.deblur.training.topology import create_stage_config
from skipflow.util.errors import SkipflowError


@torch.no_grad()
def load_compiled_network(directory: Path, recipe: Recipe) -> DeblurNetwork:
    """Build a float network from the weights in a deblurrer's QONNX files.

    The model's stages are repeated or dropped evenly, and its prior weights are interpolated.

    Args:
        directory: The compiled model's directory.
        recipe: The architecture. Its layers have the model's channel counts.

    Returns:
        A network with `recipe.stages` stages.

    Raises:
        SkipflowError: The model is invalid, it or `recipe` is not a plain DnCNN, or their layers
            differ.
    """
    deblurrer = load_deblurrer(directory)
    for config in (deblurrer.config, create_stage_config(recipe)):
        if config != StageConfig(config.stages):
            cause = "only a one-branch DnCNN without history can start from a compiled model"
            raise SkipflowError(f"start is {directory}, but {cause}; start from a float run")
    stages = [_read_convolutions(path) for path in list_bank_files(directory, deblurrer.config)]
    widths = [len(weights) for weights, _ in stages[0][:-1]]
    if len(stages[0]) != recipe.depth or max(widths) > recipe.channels:
        flags = f"--depth={len(stages[0])} --channels={max(widths)}"
        raise SkipflowError(f"{directory} has other layers than the recipe; pass {flags}")
    network = DeblurNetwork(recipe, widths, branches=0)
    for index, stage in enumerate(network.denoisers):
        source = stages[math.ceil(index * (len(stages) - 1) / max(1, recipe.stages - 1))]
        for conv, (weights, bias) in zip(stage.convs, source, strict=True):
            conv.weight.copy_(weights)
            conv.bias.copy_(bias)
    positions = np.linspace(0, len(stages), recipe.stages + 1)
    log_weights = np.interp(positions, range(len(stages) + 1), np.log(deblurrer.weights))
    network.log_weights.copy_(torch.from_numpy(log_weights))
    return network


def _read_convolutions(path: Path) -> list[list[torch.Tensor]]:
    """Return the dequantized weights and bias of each convolution in a QONNX file."""
    if not path.is_file():
        raise SkipflowError(f"{path} is missing; pass the full directory that `train` wrote")
    model = ModelWrapper(str(path)).transform(FoldConstants(exclude_op_types=[]))
    convs = model.get_nodes_by_op_type("Conv")
    return [
        [torch.tensor(model.get_initializer(name)) for name in conv.input[1:]] for conv in convs
    ]
