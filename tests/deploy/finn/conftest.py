import pytest
from qonnx.core.modelwrapper import ModelWrapper

from skipflow.deploy.finn import session
from tests.deploy.finn.stitching import remove_output_conversions


@pytest.fixture
def finn_session(tmp_path, vendor_tools):
    session.start_session(tmp_path / "finn")
    import finn.xsi

    finn.xsi.SimEngine = None  # FINN's builder imports Vivado's simulator, which nothing here calls


@pytest.fixture
def zero_skipping(finn_session):
    from skipflow.finn import zero_skipping

    return zero_skipping


@pytest.fixture
def build(tmp_path, vendor_tools, finn_session):
    """Returns a function that runs FINN's builder on the mock tools, and returns its model."""
    from finn.builder import build_dataflow_config as config
    from finn.builder.build_dataflow import build_dataflow_cfg

    def run_build(path, step, stop="step_create_stitched_ip", outputs=("STITCHED_IP",), **options):
        defaults = {"board": "ZCU102", "synth_clk_period_ns": 5.0}
        cfg = config.DataflowBuildConfig(
            output_dir=tmp_path / "out",
            shell_flow_type=config.ShellFlowType.VIVADO_ZYNQ,
            standalone_thresholds=True,
            auto_fifo_strategy=config.AutoFIFOSizingMethod.FORCE_MINIMAL_FIFOS,
            generate_outputs=[
                config.DataflowOutputType[name] for name in ("ESTIMATE_REPORTS", *outputs)
            ],
            inject_steps_before={
                "step_qonnx_to_finn": [step],
                "step_convert_to_hw": [remove_output_conversions],
            },
            stop_step=stop,
            **defaults | options,
        )
        assert build_dataflow_cfg(str(path), cfg) == 0
        assert not vendor_tools.exists()
        return ModelWrapper(str(tmp_path / f"out/intermediate_models/{stop}.onnx"))

    return run_build
