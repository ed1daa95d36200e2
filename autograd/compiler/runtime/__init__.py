"""What native code stands on: IR as text, LLVM, the memory of a call, and threads."""
