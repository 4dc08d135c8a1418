"""Training a GPT whose linear layers are chunk-sparse."""
