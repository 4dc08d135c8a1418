"""The plain kernels: each `.cu` file has its launch beside it."""
