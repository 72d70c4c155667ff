"""What the scripts in `benchmarks/` share.

Workers run under other interpreters too, where `factoriax` is the reference or another release.
So `serving`, `textbook_ppo` and `libraries` import nothing of ours, and `release` only our
documented names.
"""
