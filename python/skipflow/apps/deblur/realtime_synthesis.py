"""Estimates a real-time deblurrer's resources with Yosys. Only a host imports this module."""

from skipflow.apps.deblur.model import Deblurrer
from skipflow.apps.deblur.realtime.top import INTERCONNECT_MODULES, RTL_SUBDIRECTORY
from skipflow.hardware.codegen import rtl_top
from skipflow.hardware.kernels.base import RtlInstance
from skipflow.toolchain.yosys import SynthesisEstimate, estimate_resources_cached
from skipflow.util.progress import ProgressCallback, ignore_progress


def synthesize_realtime(
    model: Deblurrer, progress: ProgressCallback = ignore_progress
) -> dict[str, SynthesisEstimate]:
    """Synthesize each module of a real-time model's top level separately. Results are cached.

    Args:
        model: A real-time model, from `load_deblurrer`.
        progress: Called with the current step's name, the completed steps and the step count.

    Returns:
        The estimate of each module by name. Their sum is the design's, without the DMA engines or
        the shell.

    Raises:
        SkipflowError: `model` is not a real-time model, or Yosys is not installed or fails.
    """
    accelerator = model.require_realtime()
    interconnect = [RtlInstance(module, {}) for module in INTERCONNECT_MODULES]
    instances, estimates = [*interconnect, *accelerator.instances.values()], {}
    family = accelerator.network.network.board.family
    for index, instance in enumerate(instances):
        progress(f"synthesizing {instance.module}", index, len(instances) + 1)
        files = rtl_top.read_kernel_sources(RTL_SUBDIRECTORY) | instance.generate_memory_files("u")
        options = [f"-G {key}={value}" for key, value in instance.resolve_parameters("u").items()]
        estimate = estimate_resources_cached(files, instance.module, family, options)
        estimates[instance.module] = estimate
    progress("synthesizing the network", len(instances), len(instances) + 1)
    files = rtl_top.generate_files(accelerator.network)
    return estimates | {"network": estimate_resources_cached(files, rtl_top.TOP_MODULE, family)}
