"""Exports a design as a directory of IP that needs no skipflow."""
