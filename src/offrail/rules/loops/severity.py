"""How a finding that counts something grows worse."""

from offrail.model.findings import Severity


def escalated(count: float, limit: float) -> Severity:
    """A warning at the limit, which leaves room for a repair, and critical at twice the limit."""
    return Severity.CRITICAL if count >= 2 * limit else Severity.WARNING
