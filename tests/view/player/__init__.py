"""A package, so that its tests can share one browser of each kind."""
