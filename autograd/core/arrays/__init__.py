"""NumPy on Values, through NumPy's own dispatch: an array type, its ufuncs and its functions."""
