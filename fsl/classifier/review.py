"""The three decisions, and the reasons for which a person must look at an image."""

POSITIVE = "positive"
NEGATIVE = "negative"
REVIEW = "review"

MISSING = "missing"
UNREADABLE = "unreadable"
BLANK = "blank"
UNFAMILIAR = "unfamiliar"


def decision_word(is_positive: bool, reason_for_review: str) -> str:
    if reason_for_review:
        return REVIEW
    return POSITIVE if is_positive else NEGATIVE
