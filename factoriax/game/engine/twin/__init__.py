"""The rules in JAX: the kernel's twin, which gives the same values wherever the kernel cannot run.

Each module is named like the kernel's header that it mirrors. `rules.py` imports this package only
when it lowers a program for a platform with no kernel. That can happen while JAX traces, so no
module here may make a JAX array as it is imported.
"""
