"""Solves many small Toeplitz systems at once. SciPy solves one per call, and a board lacks it."""

import numpy as np


def solve_toeplitz(columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Solve positive definite Hermitian Toeplitz systems by Levinson's recursion.

    Args:
        columns: The first column of each matrix, as [row, system].
        targets: The right-hand sides, in the same shape.

    Returns:
        The solutions, as complex128 in the same shape.
    """
    columns = columns.astype(np.complex128)
    # After step n, `forward` solves the first n + 1 equations for the target (1, 0, ..., 0).
    forward, solutions = np.zeros_like(columns), np.zeros_like(columns)
    forward[0], solutions[0] = 1 / columns[0], targets[0] / columns[0]
    backward = forward[:1].conj()  # the same for the target (0, ..., 0, 1)
    for step in range(1, len(columns)):
        row = columns[step:0:-1]
        error = np.einsum("ij,ij->j", row, forward[:step])
        forward[1 : step + 1] -= error * backward
        forward[: step + 1] *= 1 / (1 - abs(error) ** 2)
        backward = forward[step::-1].conj()
        error = targets[step] - np.einsum("ij,ij->j", row, solutions[:step])
        solutions[: step + 1] += error * backward
    return solutions
