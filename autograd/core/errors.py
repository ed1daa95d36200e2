"""The two ways in which the compiler says that it cannot stand in for a function."""


class TraceError(TypeError):
    """The function does something that compiled code could never repeat."""


class EagerWarning(UserWarning):
    """A function is not compiled, so it runs in Python: the same result, far more slowly."""
