"""Every command's flags and arguments, read off its parser."""

import argparse
import re

from abtest.cli.parser import parser_of

_ARITIES = {
    0: "no value",
    None: "one value",
    "?": "a value or none",
    "+": "one value or more",
    "*": "any number of values",
    2: "two values",
}


def describe_command(command):
    """`command` may name a sub-action too, as in "env prune"."""
    flags, arguments, defaults = {}, {}, {}
    for action in _parser(command)._actions:
        if not action.option_strings:
            arguments[len(arguments) + 1] = {
                "takes": _arity(action),
                "choices": list(action.choices or ()),
            }
        for spelling in action.option_strings:
            flags.setdefault(_arity(action), []).append(spelling)
            if default := _default(action):
                defaults[spelling] = default
    return {"arguments": arguments, "flags": flags, "defaults": defaults}


def sub_actions(command):
    for action in parser_of(command)._actions:
        if action.nargs == argparse.PARSER:
            return action.choices
    return {}


def _parser(command):
    name, _, sub_action = command.partition(" ")
    return sub_actions(name)[sub_action] if sub_action else parser_of(name)


def _arity(action):
    if action.nargs == argparse.PARSER:
        return "a sub-action"
    arity = _ARITIES[action.nargs]
    if action.nargs == "?" and action.const:
        arity += f", which means {action.const}"
    if isinstance(action, argparse._AppendAction):
        arity += ", repeatable"
    return arity


def _default(action):
    """As the help states it: the parser's own is None, so that the config can fill it in.

    Only a number or a lone word counts. A description may be reworded.
    """
    stated = re.search(r"\(default: (\d[\w.]*|[^\s)]+(?=\)))", action.help or "")
    return stated[1] if stated else None
