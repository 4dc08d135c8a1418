"""Loading a language model, checking its logits, and generating with it."""
