"""What `offrail fit` learns from healthy runs, and the rule that scores against it."""

from offrail.footprint.rule import Rule
from offrail.learned.profile_rule import ProfileRule

LEARNED: tuple[type[Rule], ...] = (ProfileRule,)
