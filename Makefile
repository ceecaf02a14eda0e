# Each target installs what it needs into .venv, at the versions in requirements.lock.
# PYTHON only bootstraps: if it is not the version in .python-version, that one is downloaded.
PYTHON ?= python3
PYTHON_VERSION := $(file <.python-version)
VENV := .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --constraint requirements.lock
COMPILE := $(UV) pip compile --quiet --python $(BIN)/python --upgrade --no-header --no-annotate
VERILATOR := $(VENV)/eda/verilator/bin/verilator
YOSYS := $(VENV)/eda/yosys/bin/yosys
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal
# import-linter has a separate environment, because it needs a newer `rich` than finn-plus allows.
LINT_IMPORTS := PYTHONPATH=python $(UV) tool run --quiet --python $(BIN)/python \
  --from import-linter==2.18 lint-imports --no-cache
BOARD_PYTHON := 3.10
BOARD_REQUIREMENTS := python/skipflow/deploy/board/requirements.txt
# The library versions of PYNQ 3's images, and the driver's requirements on a Pynq-Z2.
IMAGE_PACKAGES := pynq==4.0.0 numpy==1.21.5 opencv-python-headless==4.5.4.60 pillow==9.0.1 \
  lazy-loader platformdirs threadpoolctl tqdm

.PHONY: demo test slow sim graphs aarch64 stitch prove mutants coverage lint bench bitstream setup lock clean
.NOTPARALLEL:

demo: $(VENV)/core.done | $(VERILATOR)
	$(BIN)/python examples/demo.py build/demo

test: $(VENV)/all.done $(VENV)/pynq.done | $(VERILATOR) $(YOSYS)
	$(PYTEST) -m 'not slow'
	$(PYTEST) formal -m quick

# The tests that do not fit CI's time limit.
slow: $(VENV)/all.done $(VENV)/pynq.done | $(VERILATOR) $(YOSYS)
	$(PYTEST) -m slow

# VITIS=1 runs the HLS benches on the Verilog that Vitis HLS generates.
sim: $(VENV)/sim.done | $(VERILATOR)
	$(PYTEST) cosim

# Random graphs on the RTL and the HLS, of which `make test` runs only a few.
GRAPHS ?= 200
graphs: $(VENV)/all.done | $(VERILATOR)
	GRAPHS=$(GRAPHS) $(PYTEST) tests/compiler/test_random_graphs.py tests/compiler/test_composite_graphs.py \
	    tests/hardware/check_folded_streams.py tests/hardware/shared tests/runtime/test_shared_engine.py

# ResNet-8 and the MobileNet of DATA/zoo through a finn-plus build, and its block design in Verilator.
stitch: $(VENV)/all.done | $(VERILATOR) $(YOSYS)
	$(if $(DATA),,$(error set DATA to the directory that contains zoo/))
	$(PYTEST) tests/deploy/finn/zoo.py

# The tests of the packed driver that need only a PYNQ image's libraries, on an emulated Cortex-A53.
aarch64: $(VENV)/all.done $(VENV)/pynq.done $(VENV)/aarch64.done | $(VERILATOR) $(YOSYS)
	AARCH64_DIRECTORY=$(abspath $(VENV)/aarch64) $(PYTEST) tests/deploy/board \
	  -k '(image_environment or odd_widths or on_the_board) and not (detect or upgraded)'

# Every proof, of which `make test` runs only the quick ones.
prove: $(VENV)/sim.done | $(YOSYS)
	$(PYTEST) formal

mutants coverage: $(VENV)/sim.done | $(VERILATOR)
	$(BIN)/python -m cosim.$@

lint: $(VENV)/all.done | $(VERILATOR)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(LINT_IMPORTS)
	$(BIN)/python -m cosim.lint_rtl
	$(BIN)/python -m cosim.lint_hls

# The variables are the options of `skipflow bitstream`.
bitstream: $(VENV)/finn.done
	$(BIN)/skipflow bitstream $(if $(MODEL),"$$MODEL") -o build/bitstream \
	  $(if $(KERNELS),--kernels "$$KERNELS") $(if $(BOARD),--board "$$BOARD") \
	  $(if $(CLOCK),--clock "$$CLOCK") $(if $(DSP),--dsp "$$DSP") \
	  $(if $(ARCHITECTURE),--architecture "$$ARCHITECTURE") \
	  $(if $(CALIBRATE),--calibrate "$$CALIBRATE") $(if $(filter-out 0,$(DOUBLE_RATE)),--double-rate)

# DATA is a directory with bsds500/, levin09/, qonnx/ and zoo/. PARTS selects from: layer deblurrer
# zoo mobilenet engine models quality realtime blind times simulator driver clock.
# OPTIONS: see `python -m bench -h`.
bench: $(VENV)/all.done $(VENV)/pynq.done | $(VERILATOR) $(YOSYS)
	$(BIN)/python -m bench $(PARTS) $(if $(DATA),--data "$$DATA") $(if $(RIVAL),--rival "$$RIVAL") \
	  $(OPTIONS)

setup: $(VENV)/all.done $(VENV)/pynq.done | $(VERILATOR) $(YOSYS)

# Pin the latest mutually compatible releases.
lock: | $(UV)
	$(COMPILE) --all-extras pyproject.toml -o requirements.lock
	echo pynq==4.0.0 | $(COMPILE) --python-version $(BOARD_PYTHON) - $(BOARD_REQUIREMENTS) \
	  -o requirements-pynq.lock
	printf '%s\n' $(IMAGE_PACKAGES) | $(COMPILE) --python-version $(BOARD_PYTHON) - \
	  -o requirements-pynq-image.lock

clean:
	rm -rf build

$(UV):
	interpreter=$$($(PYTHON) scripts/find_python.py $(PYTHON_VERSION) $(VENV)/interpreter) && \
	  "$$interpreter" -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv==0.14.0

$(VENV)/core.done: pyproject.toml requirements.lock | $(UV)
	$(INSTALL) --compile-bytecode --editable '.[tools,demo]'
	touch $@

$(VENV)/sim.done: $(VENV)/core.done
	$(INSTALL) --editable '.[sim,hls]'
	touch $@

$(VENV)/finn.done: $(VENV)/core.done
	$(INSTALL) --editable '.[finn]'
	touch $@

# The driver is tested on PYNQ 3's Python: with the image's own libraries (pynq-image), and with
# those that requirements.txt installs on a 64-bit board (pynq).
$(VENV)/pynq.done: requirements-pynq.lock requirements-pynq-image.lock | $(VENV)/core.done
	rm -rf $(VENV)/pynq $(VENV)/pynq-image
	$(BIN)/python -c "from skipflow.toolchain.tools import install_packages; \
	  install_packages(['python $(BOARD_PYTHON).*'], '$(VENV)/pynq')"
	$(UV) pip sync --quiet --python $(VENV)/pynq/bin/python $<
	$(UV) venv --quiet --python $(VENV)/pynq/bin/python $(VENV)/pynq-image
	$(UV) pip sync --quiet --python $(VENV)/pynq-image/bin/python requirements-pynq-image.lock
	touch $@

$(VENV)/aarch64.done: scripts/install_aarch64.py requirements-pynq-image.lock | $(VENV)/core.done
	rm -rf $(VENV)/aarch64
	$(BIN)/python $< $(VENV)/aarch64 $(UV) $(BOARD_PYTHON)
	touch $@

$(VENV)/all.done: $(VENV)/sim.done $(VENV)/finn.done
	$(INSTALL) --editable '.[dev,train,detect,eval,bench]'
	touch $@

$(VERILATOR) $(YOSYS): python/skipflow/toolchain/tools.py | $(VENV)/core.done
	$(BIN)/skipflow install $(notdir $@)
	touch $@
