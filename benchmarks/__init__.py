"""Times kinlink beside its peers. Run ``python -m benchmarks`` on an idle machine."""
