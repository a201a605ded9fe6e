"""Runs scaling studies of gridgemm and reports on them. docs/studies.md is the manual.

It drives the program from outside, so it needs no MPI, and only the report needs matplotlib.
"""
