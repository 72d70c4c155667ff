"""`factoriax bench`: what it measures, and how."""
