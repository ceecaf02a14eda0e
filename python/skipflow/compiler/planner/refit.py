"""Adjustments to a planned accelerator that keep its DSPs and parallelism."""

from dataclasses import replace

from skipflow.compiler.planner.fifos import compute_fifo_depths
from skipflow.compiler.planner.fit import get_usable_resources
from skipflow.compiler.planner.objective import Objective
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.netlist import estimate_resources


def extend_fifos_to_rows(accelerator: Accelerator) -> Accelerator:
    """Return `accelerator` with FIFOs of at least one row, unless that raises its utilization."""
    network, board = accelerator.network, accelerator.network.board
    row_depths = [layer.first_input.shape[2] for layer in network.layers]
    pairs = zip(accelerator.plans, compute_fifo_depths(network, row_depths), strict=True)
    plans = (replace(plan, fifo_depths=max(plan.fifo_depths, depths)) for plan, depths in pairs)
    choices = replace(accelerator, plans=tuple(plans)), accelerator
    return min(choices, key=lambda item: board.compute_utilization(*estimate_resources(item)))


def choose_weight_memories(accelerator: Accelerator) -> Accelerator:
    """Return `accelerator` with each layer's weights in LUTs or block RAM, whichever costs less.

    Call it after adding weight banks, which make the memories deeper.
    """
    board = accelerator.network.board
    objective = Objective(board, get_usable_resources(board))
    for index, plan in enumerate(accelerator.plans):
        plans, folding = [*accelerator.plans], plan.folding
        plans[index] = replace(plan, folding=replace(folding, block_rom=not folding.block_rom))
        toggled = replace(accelerator, plans=tuple(plans))
        accelerator = min(accelerator, toggled, key=objective.evaluate_accelerator)
    return accelerator
