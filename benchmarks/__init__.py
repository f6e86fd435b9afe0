"""Scripts that measure the product and write the tables of the docs. Run each as `python -m benchmarks.NAME`."""
