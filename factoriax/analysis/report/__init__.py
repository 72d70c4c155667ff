"""One page about many runs, with its figures as PDF and its table as CSV."""
