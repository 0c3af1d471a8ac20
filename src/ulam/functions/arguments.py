"""Lists of arguments in text, as in ``normal(1, sqrt(2))`` or ``--start a=1,b=2``."""


def split_arguments(text: str) -> list[str]:
    """At commas outside brackets. A comma at the end adds nothing."""
    parts, start, depth = [], 0, 0
    for place, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            parts.append(text[start:place].strip())
            start = place + 1
    return [*parts, text[start:].strip()] if text[start:].strip() else parts
