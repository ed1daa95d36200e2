"""One module per library, with one function per workload, which sets it up and returns a Job.

A function may return several Jobs, the forms that an expert might try; the fastest one competes.
"""
