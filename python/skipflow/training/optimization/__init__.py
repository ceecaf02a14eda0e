"""`skipflow optimize`: from a float model to a sparse quantized one, without labels."""
