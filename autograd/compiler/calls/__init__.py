"""The ways into the compiler, and the one driver that they share.

driver      finds compiled code and runs it, or traces the function, or falls back on Python
policy      says when each of those is worth it
cache       keeps the recordings of a function
tracing     makes one trace
arguments   copies a call's arguments for a trace, and lays them out for native code
shortcut    skips the search when a call is like the last
runners     run a recording as native code

Each way in describes its work to the driver as a `Call`:

jit/        one call that joins the eager graph
program     one call on numbers; `numeric` has what it shares with the next two
rows        a call for each row of some `tables`
training    batches of rows, with an update after each; `descent` has its native code
every_path  both sides of each branch at once, for the playground, which cannot fall back
"""
