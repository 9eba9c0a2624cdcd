# Each target builds .venv when it is missing or out of date. ARGS passes options and key=value settings.
PYTHON ?= python$(shell cat .python-version)
SUITE ?= houses
BIN := .venv/bin
ENCODERS := runs/encoders/encoders.safetensors
SEGMENTER := runs/segmenter/encoders.safetensors
PAPER ?= runs/paper
OWN_SCENES := $(if $(SCENES),scenes="$(SCENES)")

.PHONY: paper demo test lint pretrain-encoders pretrain-segmenter train-imagegoal train-objectgoal atlas benchmark bench check-cuda

demo: .venv/installed
	$(BIN)/tsgm demo $(ARGS)

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pretrain-encoders: .venv/installed
	$(BIN)/tsgm pretrain --out $(dir $(ENCODERS)) $(ARGS)

train-imagegoal: .venv/installed
	$(BIN)/tsgm train imagegoal --out runs/imagegoal $(addprefix encoders=,$(wildcard $(ENCODERS))) $(ARGS)

pretrain-segmenter: .venv/installed
	$(BIN)/tsgm segmenter --out $(dir $(SEGMENTER)) $(addprefix encoders=,$(wildcard $(ENCODERS))) $(ARGS)

train-objectgoal: .venv/installed
	$(BIN)/tsgm train objectgoal --out runs/objectgoal $(addprefix encoders=,$(wildcard $(SEGMENTER))) $(ARGS)

atlas: .venv/installed
	$(BIN)/tsgm atlas --out runs/rsvg $(addprefix encoders=,$(wildcard $(SEGMENTER))) $(ARGS)

benchmark: .venv/installed
	$(BIN)/tsgm suite $(SUITE) --out runs/benchmark/$(SUITE) $(ARGS)

# The publication's chain (docs/paper.md). Each command goes on from where it was stopped.
paper: .venv/installed
	$(BIN)/tsgm pretrain --out $(PAPER)/encoders preset=paper $(OWN_SCENES) $(PRETRAIN_ARGS)
	$(BIN)/tsgm train imagegoal --out $(PAPER)/agent preset=paper $(OWN_SCENES) \
		encoders=$(PAPER)/encoders/encoders.safetensors demonstrations.folder=$(PAPER)/tours $(TRAIN_ARGS)
	$(BIN)/tsgm suite $(SUITE) --out $(PAPER)/$(SUITE) --agent $(PAPER)/agent $(ARGS)

bench: .venv/installed
	$(BIN)/tsgm bench $(ARGS)

check-cuda: .venv/installed
	$(BIN)/pip install --editable '.[cuda]'
	$(BIN)/tsgm check-cuda $(ARGS)

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg setup.cfg
	$(BIN)/pip install --editable '.[test]'
	touch $@
