PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# These targets use the ROS wheels, so a sourced ROS install must stay out of them.
unexport ROS_DISTRO AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH PYTHONPATH
ifdef ROS_DISTRO
unexport LD_LIBRARY_PATH RMW_IMPLEMENTATION
endif
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

BUILD_INPUTS := setup.py pyproject.toml CMakeLists.txt $(wildcard msg/* srv/* action/* cmake/*.*)

.PHONY: demo test test-nodes test-library lint

demo: $(VENV)/.ros
	$(BIN)/focal demo

test: lint
	$(BIN)/focal prepare
	$(MAKE) --jobs=2 --keep-going --output-sync test-nodes test-library

# The nodes' tests mostly wait, so the others run beside them and give way. Some follow them
# instead, so that both halves end at about the same time.
AFTER_NODES := test/hosts test/frost test/sim test/splats

test-nodes:
	$(BIN)/pytest test/nodes
	$(BIN)/pytest $(AFTER_NODES)

test-library:
	nice $(BIN)/pytest $(addprefix --ignore=,test/nodes $(AFTER_NODES))

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade pip

$(VENV)/.ros: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --editable '.[ros]'
	touch $@

$(VENV)/.test: $(BUILD_INPUTS) | $(BIN)/pip
	FOCAL_TEST_INTERFACES=1 $(BIN)/pip install --editable '.[ros,test]'
	touch $@ $(VENV)/.ros
