"""What `offrail fit` learns from recorded runs, and the rules that score against it."""

from offrail.footprint.rule import Rule
from offrail.learned.outcomes.rule import RiskRule
from offrail.learned.profile_rule import ProfileRule

LEARNED: tuple[type[Rule], ...] = (ProfileRule, RiskRule)
