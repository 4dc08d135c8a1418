"""From a backend's launches to its public functions, with autograd and `torch.compile`."""
