"""From an ordinary run of a function to a tape of plain arithmetic.

recorder, tracked    listen to the run, and write down its ops and the branches that it took
rewrite, expressions make a copy of the function that calls hooks
twins                has those hooks; with choices and lookups, they turn branches into ops
recording            what they leave, and the merging of several paths into one
lowering             replays a recording on symbols, derivatives included
"""
