"""Knowing that a recording is still true: what a function can read, and that none has changed.

names       what a function's code names, read from its bytecode
trust       what is known of the libraries that it may call
reach       follows those names to every object that the function could read
watches     notices a change to any of them
"""
