"""The GPU, PyTorch and Triton, as this process finds them."""
