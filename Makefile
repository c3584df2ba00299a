PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/.ready

.PHONY: demo test test-slow lint

demo: $(READY)
	$(BIN)/python run.py demo

test: $(READY)
	$(BIN)/pytest -q

test-slow: $(READY)
	$(BIN)/pytest -q -m slow

# mypy takes a package's name from its folder, so it reads the root through a link named answercast.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && ln -s "$(CURDIR)" "$$folder/answercast" && \
	cd "$$folder" && $(BIN)/mypy -p answercast --config-file answercast/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache"

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@
