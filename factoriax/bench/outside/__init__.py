"""The part of the benchmark that also runs under another environment's interpreter.

There, `factoriax` is the reference, or another release. So these modules import each other
relatively, and only `release` imports ours.
"""
