"""Measures clreduce on the kernels in Debian's packages. None of them is kept in this project."""
