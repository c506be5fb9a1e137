PYTHON ?= python3

.PHONY: demo test lint benchmarks clean

demo: .venv-demo/ready
	.venv-demo/bin/kinlink demo

test: .venv/ready
	.venv/bin/pytest -n auto --dist loadfile

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/python docs/check_types.py

benchmarks: .venv/ready
	.venv/bin/python -m benchmarks

clean:
	rm -rf .venv .venv-demo

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet "pip>=25.1"
	.venv/bin/pip install --quiet --editable ".[all]" --group dev
	touch $@
