"""Compares a design with its source model, and a backend with the golden model, layer by layer."""
