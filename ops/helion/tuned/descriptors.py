"""The options that move tiles by tensor descriptors. Helion keeps pointers where none can serve."""

DESCRIBED = {"indexing": "tensor_descriptor", "host_tensor_descriptors": True}
