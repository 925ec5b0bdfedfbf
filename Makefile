PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test test-unit lint results

run: .venv/installed
	$(BIN)/streamlit run app.py

# By default, the idle OpenMP threads of one worker spin and take CPU time from the other.
# tests/helpers/scheduling.py defines the groups and their order.
test: .venv/dev-installed
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# The tests that need no pretrained model, browser or corpus. See tests/helpers/tiers.py.
test-unit: .venv/dev-installed
	HF_HUB_OFFLINE=1 $(BIN)/pytest -m unit

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Rewrites results/ and the tables of docs/results.md, for the checkpoints in checkpoints/ and
# three that are only for comparison.
results: .venv/installed
	$(BIN)/python train.py --recipe mosi-only
	$(BIN)/python train.py --name seed-1 --last-seed 1
	$(BIN)/python train.py --name seed-2 --last-seed 2
	$(BIN)/mswohhf reproduce --out results --checkpoint default --checkpoint paper \
		--checkpoint runs/mosi-only --checkpoint runs/seed-1 --checkpoint runs/seed-2
	$(BIN)/python docs/fill_tables.py

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install -e ".[dev]"
	touch $@
