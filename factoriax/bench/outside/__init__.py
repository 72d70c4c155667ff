"""The part of the benchmark that also runs under another environment's interpreter.

There, `factoriax` is the reference. So these modules import each other relatively, and nothing
else of ours.
"""
