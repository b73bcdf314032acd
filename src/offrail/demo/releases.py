"""The demo agent's three releases. They differ in their system prompt, which the scripted model obeys."""

OLD, CURRENT, WORSE = "1.0", "1.1", "1.2"

READ_ALL = "Read every page of the policy before you decide."
GIVE_NUMBER = "Tell the customer the amount and the refund number."
_ROLE = "You handle refunds for an online shop. Look the order up."
_READ_ONE = "Read the policy on damaged goods."
_REFUND = "Refund the order's total."

PROMPTS = {
    OLD: f"{_ROLE} {_REFUND} {GIVE_NUMBER}",
    CURRENT: f"{_ROLE} {_READ_ONE} {_REFUND} {GIVE_NUMBER}",
    WORSE: f"{_ROLE} {READ_ALL} {_REFUND} Keep your answer short.",
}
