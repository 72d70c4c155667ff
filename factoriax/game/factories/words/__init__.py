"""Tasks and blueprints as text, for solvers that read and write."""
