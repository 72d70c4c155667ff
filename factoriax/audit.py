"""Searching a reward for loops that pay."""

from factoriax.tools.audit.findings import Audit, Exploit, audit

__all__ = ["Audit", "Exploit", "audit"]
