"""Entries to the benchmark: submissions, their marks and the leaderboard."""
