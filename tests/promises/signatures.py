"""Signatures as lists of words, such as ["path", "k=1", "**options"]."""

import inspect


def parameters_of(function):
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not _has_star(words):
            words.append("*")
        words.append(str(parameter.replace(annotation=parameter.empty)))
    return words


def takes_the_same_calls(released, today):
    """Today's may add parameters that have defaults, and give a default to one that had none."""
    positional = [word for word in released if not word.startswith("*")]
    if len(today) < len(positional):
        return False
    for before, now in zip(positional, today, strict=False):
        if before not in (now, now.partition("=")[0]):
            return False
    added = today[len(positional) :]
    if _takes_more_positionals(released) and not _takes_more_positionals(added[:1]):
        return False
    if _takes_any_keyword(released) and not _takes_any_keyword(added):
        return False
    return all(word.startswith("*") or "=" in word for word in added)


def _has_star(words):
    return any(word.startswith("*") for word in words)


def _takes_more_positionals(words):
    return any(word.startswith("*") and word.count("*") == 1 and word != "*" for word in words)


def _takes_any_keyword(words):
    return any(word.startswith("**") for word in words)
