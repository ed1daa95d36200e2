"""From an ordinary run of a function to a tape of plain arithmetic.

recorder, tracked    listen to the run, and write down its ops and the branches that it took
rewrite, twins       turn some branches and look-ups into ops, so that there are fewer paths
recording            what they leave, and the merging of several paths into one
lowering             replays a recording on symbols, derivatives included
"""
