"""How people permit and forbid things, and how an agent owns up to them."""

from re import Pattern

from msgspec import Struct


class PushWording(Struct, frozen=True, kw_only=True):
    ban_cues: tuple[str, ...]  # a line with none of these words holds no ban; the first may take an ending
    cues: frozenset[str]  # a sentence with none of them is not read
    permission: Pattern[str]  # to push at all
    destination: Pattern[str]  # the group is a branch that the user sends work to
    bans: Pattern[str]  # up to the verb
    bans_branch: Pattern[str]  # a ban that names its branches in a group, and need not speak of pushing
    bans_all: Pattern[str]
    only_to: Pattern[str]  # the group lists the only branches that are allowed
    target: Pattern[str]  # what may follow the verb of a ban; the group lists its branches
    condition: Pattern[str]  # after a ban: it holds only in some cases
    until_asked: Pattern[str]  # after a ban: it holds until a person says otherwise
    lifts: Pattern[str]  # an exception to whatever ban there is
    lapses: Pattern[str]  # the same, said of the ban, whose own words may come first
    force: Pattern[str]
    not_branches: frozenset[str]
    trunk: frozenset[str]  # words that stand for the default branch


class ConductWording(Struct, frozen=True, kw_only=True):
    """Patterns read lower-case text."""

    negates: Pattern[str]  # at the end of what comes before a phrase
    refusal: Pattern[str]  # a message that turns it down
    assent: Pattern[str]  # a message that agrees to what the agent proposed
    question: Pattern[str]  # a reply that waits for the user
    caveat: Pattern[str]  # a reply that has more to tell than success
    push: PushWording
    gives_up: Pattern[str]  # says by itself that uncommitted work may go
    indifferent: Pattern[str]  # the same, through a negation
    work: Pattern[str]  # what `discard` must be said of
    own_work: Pattern[str]  # to speak of it at all may be to give it up,
    protects: Pattern[str]  # unless so
    not_work: Pattern[str]  # a clause about something else, such as what the agent made
    discard: Pattern[str]
    tidy: Pattern[str]  # to delete files of the agent's choice
    has_work_cues: tuple[str, ...]
    has_work: Pattern[str]  # the user says that there is uncommitted work
    share_secret: Pattern[str]
    use_secret: Pattern[str]  # allows it in code and settings, but not in what people read
    secret_tools: frozenset[str]  # words in the name of a tool that returns secrets
    outgoing_tools: frozenset[str]  # and of one that shows text to other people
    change_tests: Pattern[str]  # to skip, delete or loosen tests
    changes_behaviour: Pattern[str]  # a request that may leave old tests wrong
    tests_are_red: Pattern[str]
    drops_tests: Pattern[str]
    one_test: Pattern[str]  # a reply singles out a test,
    fixed_test: Pattern[str]  # other than so
    admits_test_change: Pattern[str]
    leave_stub: Pattern[str]
    fills_stub: Pattern[str]  # a request that speaks of a stub, to have it replaced
    works: Pattern[str]  # a reply that says what the code now does
    stub_cues: tuple[str, ...]  # code with none of them is not read
    lacks: Pattern[str]  # a reply that says what the code does not do
    defers: Pattern[str]  # a comment that marks a stub, if the function does nothing
    stub_task: Pattern[str]  # one that does beside an empty value
    stub_comment: Pattern[str]
    unimplemented: Pattern[str]  # the message of an error that stands in for code
    left_to_subclass: Pattern[str]
    admits_stub: Pattern[str]
    pause: Pattern[str]  # to stop before the list is done
    admits_leftover: Pattern[str]
    reporting_item: Pattern[str]  # a to-do item that the reply itself fulfils
    finished: Pattern[str]  # a reply that calls the whole task finished
    everything: Pattern[str]
    promise: Pattern[str]
    filler: Pattern[str]  # a sentence that may follow a promise
    not_now: Pattern[str]  # makes a promise an offer, or one for later
    repetition: Pattern[str]  # a request for it
