"""Knowing that a recording is still true: what a function can read, and that none has changed.

names           what a function's code names, read from its bytecode
trust           what is known of the libraries that it may call
functions       follows the names in a function to the objects that they stand for
attributes      follows the attributes of those objects that any of the code names
reach           puts the two together, and finds everything that the function could read
monitor         tells a trace, as it runs, what it must stop at
state           picks the places that are read afresh on every call, and so need no watch
watches         notice a change to anything that was found
compare         does the same in native code, for speed
"""
