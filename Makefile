BIN := .venv/bin

.PHONY: demo test test-gpu lint

demo: .venv/installed
	$(BIN)/cropsynth demo --out runs/demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Offline, on full-size models with random weights.
test-gpu: .venv/installed
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('no CUDA card here')"
	HF_HUB_OFFLINE=1 $(BIN)/pytest -m gpu
	HF_HUB_OFFLINE=1 $(BIN)/python benchmarks/controlnet_speed.py --side 512 --batch 8 --compile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	test -x $(BIN)/python || python3 -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
