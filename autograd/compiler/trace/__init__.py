"""Tracing: from one run of a function to a recording of its arithmetic.

A trace has no effects. It stops before anything that could not be taken back, so the plain
function can always run in its place.

recorder             hears the run's ops and branches, and writes the recording
tracked, arrays      the stand-ins for the numbers and arrays that may differ in the next call
rewrite, expressions make a copy of the function that reports its calls, writes and lines
arms, fusing, syntax find the branches and sums in its source that can be traced whole
hooks                what that copy calls; with choices and lookups, they turn branches into ops
arithmetic, sums     the quick forms of `a * b`, and of sums of many terms
mixtures             which nodes stand for plain numbers on some paths
mixed_types          which plain numbers are ints on some paths and floats on others
libraries            calls of NumPy and SciPy
object_array         the stand-in for `np.array` of Values
recording            what a trace leaves, and the merging of several paths into one
lowering             replays a recording on symbols, derivatives included
"""
