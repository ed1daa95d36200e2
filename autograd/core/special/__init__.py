"""Forward formulas for the special functions that the C library lacks, or gets wrong near a zero.

They are written with `ieee`, so each serves Python, compiled code and the player alike.
"""
