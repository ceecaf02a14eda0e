"""Migrates a stored design's manifest to the current format version."""

from typing import Any

FORMAT_VERSION = 5
#: The fields of a folding that version 5 added, with the values that earlier plans implied.
_ADDED_FOLDING_FIELDS = {
    "input_channels": 0,
    "engine": "skip",
    "compactor_lanes": 0,
    "weights_per_dsp": 0,
    "double_rate": False,
    "lut_multipliers": False,
}


def migrate_manifest(design: dict[str, Any], version: int) -> dict[str, Any]:
    """Convert `design`, the encoded design of a manifest of format `version`, in place."""
    if version == 1:
        # Fields that later versions added have defaults that preserve the earlier behaviour.
        height, width = design.pop("max_size")
        for graph in design["banks"]:
            graph["inputs"] = [
                {"kind": "Port", "name": port["name"], "shape": [port["channels"], height, width]}
                for port in graph["inputs"]
            ]
        for segment in design["segments"]:
            for plan in segment["plans"]:
                plan["fifo_depths"] = [plan.pop("fifo_depth")]
    if version <= 3:
        for segment in design["segments"]:
            (segment.get("profile") or {}).pop("dense_cycles", None)
    if version <= 4:
        for graph in design["banks"]:
            graph["source_tensors"] = []
            for port in graph["inputs"]:
                port |= {"value_range": None, "value_step": 1}
        for segment in design["segments"]:
            segment["engine"] = None
            if segment.get("profile"):
                segment["profile"] |= {"interval": 0, "latency": 0}
            for plan in segment["plans"]:
                plan["folding"] |= _ADDED_FOLDING_FIELDS
                plan["lut_buffers"] = False
    return design
