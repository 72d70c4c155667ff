"""One page about many runs, with its figures as PDF and SVG and its numbers as CSV and LaTeX."""
