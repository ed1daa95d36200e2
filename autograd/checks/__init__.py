"""Finding faults: wrong gradients, and the origin of a nan."""
