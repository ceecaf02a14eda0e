import json
from dataclasses import fields, make_dataclass
from functools import partial
from pathlib import Path

import pytest

from skipflow.design.migration import migrate_manifest
from skipflow.design.schema import encode_value
from skipflow.design.store import load_design
from skipflow.ir.op import Activation, IntegerOp
from skipflow.ir.records import STORED_CLASSES, STORED_SCHEMAS, stored_record

DESIGNS = sorted((Path(__file__).parents[1] / "released/v3").glob("design?"))


RECORD_CLASSES = [cls for cls in STORED_SCHEMAS if cls.__module__.startswith("skipflow.")]
# Changing a name, or the order of an op's fields, changes the stored format or the bitstream ID.
EXPECTED_SCHEMA = {
    "Graph": "inputs nodes outputs fixed_by source_tensors",
    "SourceTensor": "name digest shape layout scale zero_point",
    "Node": "op inputs output origins",
    "Origin": "name op_type",
    "Port": "name shape dtype value_range value_step",
    "IntRange": "low high",
    "Layout": "axes flat",
    "Conv": "weights pads pad_value input_range strides dilations groups",
    "Requant": "slopes offsets input_range output_range",
    "Steps": "edges levels input_range output_range",
    "Pool": "largest kernel pads strides pad_value input_range",
    "Add": "gains input_ranges",
    "Concat": "output_range",
    "Slice": "start stop output_range",
    "Upsample": "block order output_range",
    "GatherChannels": "sources fill_value output_range",
    "Crop": "margins strides output_range",
    "Multiply": "input_ranges",
    "Unroll": "output_range",
    "Quantize": "scale zero_point output_range layout rows",
    "Dequantize": "slopes offsets relu layout",
    "Host": "model shape reason",
    "ResizableHost": "model shape reason input_shapes",
    "Design": "banks board skip segments",
    "Segment": "start stop plans profile resident engine",
    "EngineConfig": "double_rate port_count lanes weight_rows sum_depth activation_words",
    "EnginePlan": "config quantizers",
    "EngineQuantizer": "params levels gains",
    "LayerPlan": "folding backgrounds fifo_depths lut_buffers",
    "Folding": "lanes pe units block_rom input_channels engine compactor_lanes weights_per_dsp "
    "double_rate lut_multipliers",
    "Profile": "frames cycles nonzero_macs layers heat interval latency",
    "LayerProfile": "density busy starved blocked",
}
NEWER_KINDS = {
    "EngineConfig",
    "EnginePlan",
    "EngineQuantizer",
    "SourceTensor",
    "ResizableHost",
    "GatherChannels",
    "Crop",
    "Multiply",
}  # which the released designs cannot contain


def test_stored_schema_is_unchanged():
    schemas = map(STORED_SCHEMAS.get, RECORD_CLASSES)
    assert {kind: " ".join(names.values()) for kind, names in schemas} == EXPECTED_SCHEMA


def test_schema_covers_every_op_and_field():
    ops = {*IntegerOp.__subclasses__(), *Activation.__subclasses__()} - {Activation}
    assert {op for op in ops if op.__module__.startswith("skipflow.")} <= STORED_SCHEMAS.keys()
    assert len(STORED_CLASSES) == len(STORED_SCHEMAS)
    for record_class, (_, stored_names) in STORED_SCHEMAS.items():
        assert list(stored_names) == [field.name for field in fields(record_class)]
        assert len(set(stored_names.values())) == len(stored_names)


def test_stored_record_rejects_duplicate_kind():
    with pytest.raises(ValueError, match="kind 'Conv' belongs to"):
        stored_record("Conv")(make_dataclass("OtherConv", []))


def test_encode_value_rejects_class_without_stored_name():
    with pytest.raises(TypeError, match="Unnamed has no stored name"):
        encode_value(make_dataclass("Unnamed", [])(), {})


def test_class_names_affect_neither_manifest_nor_bitstream_id(request):
    def read_ids():
        return [load_design(path).accelerators[0].identity for path in DESIGNS]

    expected_ids, manifests = read_ids(), ""
    for record_class in STORED_SCHEMAS:
        request.addfinalizer(partial(setattr, record_class, "__name__", record_class.__name__))
        record_class.__name__ = "Renamed"
    assert read_ids() == expected_ids
    for path in DESIGNS:
        manifests += (text := (path / "design.json").read_text())
        manifest = json.loads(text)
        expected = migrate_manifest(manifest["design"], manifest["version"])
        assert encode_value(load_design(path), {}) == expected
    assert all(f'"kind": "{kind}"' in manifests for kind in EXPECTED_SCHEMA.keys() - NEWER_KINDS)
