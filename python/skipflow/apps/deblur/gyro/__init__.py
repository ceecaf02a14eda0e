"""Blur kernels from a gyroscope's log, refined on the image."""
