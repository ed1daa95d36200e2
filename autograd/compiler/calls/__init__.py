"""The ways into the compiler, and the driver that they share."""
