"""From a graph to LLVM IR: its own arithmetic, and calls of kernels that all programs share."""
