TESTED_PYTHON := $(shell cat .python-version)
PYTHON ?= $(TESTED_PYTHON)
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo .uv/bin/uv)

# These targets use the ROS wheels, so a sourced ROS install must stay out of them.
unexport ROS_DISTRO AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH PYTHONPATH
ifdef ROS_DISTRO
unexport LD_LIBRARY_PATH RMW_IMPLEMENTATION
endif
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
# uv compiles no bytecode, so with this set every process would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

BUILD_INPUTS := setup.py pyproject.toml constraints.txt CMakeLists.txt \
	$(wildcard msg/* srv/* action/* cmake/*.*)

# Older Pythons cannot run some of the tested versions, so they get the newest that they can.
VERSION := -c 'import sys; print("%d.%d" % sys.version_info[:2])'
PINS = $(if $(filter $(TESTED_PYTHON),$(shell $(BIN)/python $(VERSION))), \
	--constraints constraints.txt --build-constraints constraints.txt)
INSTALL = $(UV) pip install --python $(BIN)/python $(PINS) --reinstall-package focal_ros --editable

.PHONY: demo test test-nodes test-library lint constraints environment nerfstudio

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

# Moves constraints.txt to the latest releases. Run `make test` before committing it.
constraints: | environment
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb")); \
		print("uv", *project["build-system"]["requires"], sep="\n")' \
	| $(UV) pip compile - setup.py --extra ros --extra test --python $(BIN)/python --upgrade \
		--quiet --no-annotate --custom-compile-command 'make constraints' -o constraints.txt

# nerfstudio 1.1.5 needs torch.jit.script, and libraries that have no wheels for a recent Python.
NERFSTUDIO_PYTHON ?= 3.11
nerfstudio: | environment
	$(UV) venv --quiet --allow-existing --python $(NERFSTUDIO_PYTHON) $(VENV)/nerfstudio
	$(UV) pip install --quiet --python $(VENV)/nerfstudio --exclude-newer 2027-01-05 \
		nerfstudio==1.1.5 'torch<2.16'

$(VENV)/.ros: $(BUILD_INPUTS) | environment
	$(INSTALL) '.[ros]'
	touch $@

$(VENV)/.test: $(BUILD_INPUTS) | environment
	FOCAL_TEST_INTERFACES=1 $(INSTALL) '.[ros,test]'
	touch $@ $(VENV)/.ros

environment: | $(VENV)/pyvenv.cfg $(filter .uv/%,$(UV))
	@found=$$($(BIN)/python $(VERSION) 2>/dev/null); \
	wanted=$$($(PYTHON) $(VERSION) 2>/dev/null || echo $(PYTHON)); \
	case $$wanted. in "$$found".*) ;; *) \
		echo "$(VENV) has Python $${found:-that no longer runs}, not $$wanted. Delete it, or set VENV=FOLDER or PYTHON=VERSION." >&2; \
		exit 1;; \
	esac

$(VENV)/pyvenv.cfg: | $(filter .uv/%,$(UV))
	@$(UV) venv --quiet --seed --python $(PYTHON) $(VENV) || { \
		echo "Cannot make $(VENV) with Python $(PYTHON). Get it with: $(UV) python install $(PYTHON), or from pyenv or your distribution." >&2; \
		exit 1; }

# From /, because here pyenv's python3 obeys .python-version, and fails if that one is missing.
.uv/bin/uv:
	@(cd / && python3 -m venv --clear "$(CURDIR)/.uv") && .uv/bin/pip install --quiet --constraint constraints.txt uv || { \
		echo "Cannot install uv. Install python3-venv, or uv itself: https://docs.astral.sh/uv/" >&2; \
		exit 1; }
