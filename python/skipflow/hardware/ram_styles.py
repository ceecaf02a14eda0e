"""Moves buffers from block RAM to UltraRAM or LUTs, where that lowers the board's utilization."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skipflow.hardware.boards import Board
from skipflow.hardware.kernels.base import Kernel
from skipflow.hardware.resources import RamStyle, sum_resources

_MAX_LUTS_PER_BRAM = 600  # a deeper buffer in LUTs would have a slow output multiplexer


def choose_ram_styles(kernels: Sequence[Kernel], board: Board) -> list[Kernel]:
    """Return `kernels` with a RAM style for each buffer. ROMs stay: UltraRAM has no initial value.

    The moves that cost the least for each block RAM that they free are tried first.
    """
    estimates = [kernel.estimate_resources() for kernel in kernels]
    total, moves = np.array(sum_resources(estimates), float), []
    if total[2] / board.bram36 < board.compute_utilization(*total):
        return list(kernels)
    styles = (RamStyle.DISTRIBUTED, RamStyle.ULTRA) if board.uram else (RamStyle.DISTRIBUTED,)
    for index, (kernel, estimate) in enumerate(zip(kernels, estimates, strict=True)):
        for style in styles if kernel.has_buffer and estimate.bram36 else ():
            moved = replace(kernel, ram_style=style)  # type: ignore[type-var]
            change = np.subtract(moved.estimate_resources(), estimate)
            if change[0] < -change[2] * _MAX_LUTS_PER_BRAM:
                moves.append(
                    (board.compute_utilization(*change) / -change[2], index, moved, change)
                )
    chosen = dict[int, Kernel]()
    for _, index, moved, change in sorted(moves, key=lambda move: move[:2]):
        is_lower = board.compute_utilization(*(total + change)) < board.compute_utilization(*total)
        if is_lower and index not in chosen:
            chosen[index], total = moved, total + change
    return [chosen.get(index, kernel) for index, kernel in enumerate(kernels)]
