"""Mathematics on top of `Value`: functions of lists, linear algebra, NumPy's, and nests."""
