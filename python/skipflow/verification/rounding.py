"""Bounds the reference's floating-point rounding error, by a running error analysis."""

from collections.abc import Collection, Mapping

import numpy as np

from skipflow.verification.reference import ReferenceTensors

_PRODUCT_SUM_OPS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_SUM_OPS = (*_PRODUCT_SUM_OPS, "AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum")
_EPSILON_COUNT = 4  # the error of one node, apart from a long sum, in machine epsilons


def bound_rounding_error(
    reference: ReferenceTensors, name: str, exact_names: Collection[str]
) -> np.ndarray:
    """Return how far rounding can move each element of ONNX tensor `name`.

    At a quantizer's output, the bound is at least one step where the input is within its own
    bound of a tie, and is far less than a step elsewhere.

    Args:
        reference: The tensors of one frame.
        name: The tensor to bound.
        exact_names: The tensors at which the analysis starts, with no error.
    """
    scope, stack, errors = reference.scope, [name], dict[str, np.ndarray]()
    if name not in scope.producers:
        return np.zeros(())
    while stack:
        current = stack.pop()
        sources = scope.get_variable_inputs(scope.producers[current])
        inexact = [item for item in sources if item not in exact_names and item in scope.producers]
        if missing := [item for item in inexact if item not in errors]:
            stack += [current, *missing]
        elif current not in errors:
            input_errors = {item: errors[item] if item in inexact else 0.0 for item in sources}
            is_sum = scope.producers[current].op_type in _SUM_OPS
            is_sum &= reference.get_tensor(current).dtype.kind == "f"
            bound_error = _bound_sum_error if is_sum else _bound_function_error
            errors[current] = bound_error(reference, current, input_errors)
    return errors[name]


def _bound_sum_error(
    reference: ReferenceTensors, name: str, input_errors: Mapping[str, np.ndarray | float]
) -> np.ndarray:
    """Bound a sum of n terms by sqrt(n) epsilons of the sum of their magnitudes."""
    node = reference.scope.producers[name]
    inputs = {item: reference.get_tensor(item) for item in node.input if item}
    magnitudes = {item: np.abs(array) for item, array in inputs.items() if array.dtype.kind == "f"}
    total = np.abs(reference.evaluate_producer(name, magnitudes))
    for item in magnitudes.keys() & input_errors.keys():
        magnitudes[item] = (magnitudes[item] + input_errors[item]).astype(inputs[item].dtype)
    inherited_error = np.abs(np.abs(reference.evaluate_producer(name, magnitudes)) - total)
    term_count = inputs[node.input[0]].size / max(1, total.size)
    if node.op_type in _PRODUCT_SUM_OPS:
        channel_count = total.shape[-1 if node.op_type == "MatMul" else 1]
        term_count = inputs[node.input[1]].size / channel_count
    relative_error = np.finfo(total.dtype).eps * (_EPSILON_COUNT + np.sqrt(term_count))
    return inherited_error + relative_error * total.astype(np.float64)


def _bound_function_error(
    reference: ReferenceTensors, name: str, input_errors: Mapping[str, np.ndarray | float]
) -> np.ndarray:
    """Bound any other node by its response to each input moving up and down by its error."""
    result = reference.evaluate_producer(name, {})
    error = np.full(result.shape, _bound_own_error(result))
    for item, input_error in input_errors.items() if result.dtype.kind in "biuf" else ():
        array = reference.get_tensor(item)
        offset = input_error + _bound_own_error(array)
        if array.dtype.kind not in "iuf" or not np.any(offset):
            continue
        limits = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
        response = np.zeros(result.shape)
        for moved in (array.astype(np.float64) + sign * offset for sign in (-1, 1)):
            replacements = {item: moved.clip(limits.min, limits.max).astype(array.dtype)}
            if (changed := reference.evaluate_producer(name, replacements)).shape == result.shape:
                response = np.fmax(response, np.abs(changed.astype(np.float64) - result))
        error += response
    return error


def _bound_own_error(array: np.ndarray) -> float:
    """Return a few epsilons of the largest magnitude, which also covers approximated functions."""
    if array.dtype.kind != "f":
        return 0.0
    magnitude = np.abs(array).max(initial=0, where=np.isfinite(array))
    return _EPSILON_COUNT * float(np.finfo(array.dtype).eps) * float(magnitude)
