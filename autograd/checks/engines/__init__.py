"""Checking a student's engine: small expressions in the order of learning, until one goes wrong.

Only numbers accuse a class: the data of a result, or the gradient of a leaf, against those of our
own Values. What can be read of its insides serves to name the mistake.
"""
