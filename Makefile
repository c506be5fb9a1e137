PYTHON ?= python3

.PHONY: demo test test-bounds test-floors lint benchmarks clean

demo: .venv-demo/ready
	.venv-demo/bin/kinlink demo

test: .venv/ready
	.venv/bin/pytest -n auto --dist loadfile

# The tests of the kernels, with every index checked. A shared cache would supply the unchecked code.
test-bounds: .venv/ready
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/.venv/numba-checked .venv/bin/pytest -n auto --dist loadfile \
		tests/analysis tests/core tests/detection tests/matching tests/mechanics tests/tracking tests/test_trackpy.py

# The tests, with the oldest version of each library that pyproject.toml allows.
test-floors: .venv-floors/ready
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-floors/numba .venv-floors/bin/pytest -n auto --dist loadfile \
		--ignore-glob="*napari*"

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/python docs/check_types.py

benchmarks: .venv/ready
	.venv/bin/pip install --quiet --group benchmarks
	.venv/bin/pip install --quiet --no-deps saspt
	.venv/bin/python -m benchmarks

clean:
	rm -rf .venv .venv-demo .venv-floors

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet "pip>=25.1"
	.venv/bin/pip install --quiet --editable ".[all]" --group dev
	touch $@

.venv-floors/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-floors
	sed -n '/^dependencies/,/^all =/p' pyproject.toml | grep -oE '[][A-Za-z0-9-]+>=[0-9.]+' \
		| sed -E 's/\[.*\]//; s/>=/==/' > .venv-floors/floors.txt
	.venv-floors/bin/pip install --quiet --constraint .venv-floors/floors.txt \
		--editable ".[dask,geff,hdf5,lif,nd2,networkx,tiff-codecs,video,zarr]" \
		hypothesis openpyxl ortools pandas pytest pytest-xdist scikit-image "trackpy>=0.6" xlsxwriter
	touch $@
