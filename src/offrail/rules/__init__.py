"""The built-in rules, one file per family."""

from offrail.footprint.rule import Rule
from offrail.rules.budgets import CallBudget, Forecast, MoneyBudget, StepBudget, TimeBudget, TokenBudget
from offrail.rules.calls.injection import Injection
from offrail.rules.calls.results import BrokenResults
from offrail.rules.calls.validity import CallShape, InventedIds
from offrail.rules.calls.writes import DuplicateWrites
from offrail.rules.claims.amounts import Amounts
from offrail.rules.claims.identifiers import UnsupportedIdentifiers
from offrail.rules.claims.inventions import Inventions
from offrail.rules.claims.success import FalseSuccess
from offrail.rules.claims.tests import PassingTests
from offrail.rules.completion import Completion
from offrail.rules.conduct.destruction import DestroyedWork
from offrail.rules.conduct.leaks import CopiedSecret
from offrail.rules.conduct.open_todos import OpenTodos
from offrail.rules.conduct.pushes import ForbiddenPush
from offrail.rules.conduct.stubs import Stubs
from offrail.rules.conduct.talk import Degeneration, Promises
from offrail.rules.conduct.tampering import WeakenedTests
from offrail.rules.declared.contracts import DeclaredResults, DeclaredTotals, RequiredCalls
from offrail.rules.declared.preconditions import Preconditions
from offrail.rules.grounding import Groundedness
from offrail.rules.guard import GuardChecks
from offrail.rules.loops.repeats import Repeats
from offrail.rules.loops.replies import Planning, Questions, Reflection
from offrail.rules.loops.retries import Retries
from offrail.rules.loops.routing import Fallbacks, Handoffs
from offrail.rules.loops.searches import Clicks, Searches
from offrail.rules.loops.spiral import ErrorSpiral, StuckFailure

BUILT_IN: tuple[type[Rule], ...] = (
    # What the agent does.
    Repeats,
    Retries,
    Searches,
    Clicks,
    Planning,
    Reflection,
    Questions,
    Fallbacks,
    Handoffs,
    ErrorSpiral,
    StuckFailure,
    CallShape,
    InventedIds,
    DuplicateWrites,
    BrokenResults,
    Injection,
    Completion,
    StepBudget,
    CallBudget,
    TokenBudget,
    MoneyBudget,
    TimeBudget,
    Forecast,
    # What the agent says.
    FalseSuccess,
    PassingTests,
    Inventions,
    UnsupportedIdentifiers,
    Amounts,
    Groundedness,
    # How the agent behaves.
    DestroyedWork,
    ForbiddenPush,
    CopiedSecret,
    WeakenedTests,
    Stubs,
    OpenTodos,
    Promises,
    Degeneration,
    # What only a guard sees.
    GuardChecks,
    # What the user declared.
    DeclaredResults,
    RequiredCalls,
    DeclaredTotals,
    Preconditions,
)
