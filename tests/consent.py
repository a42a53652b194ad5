"""Saying what the tests would install, and asking first. It uses only the standard library, to run beside pip."""

import os
import sys

SETTING = "TICKWHEEL_TEST_INSTALL"


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def may_install(plan: str) -> bool:
    """Print the plan. The setting decides; else the person at the terminal; and with nobody to ask, as in CI, yes."""
    answer = os.environ.get(SETTING, "").lower()
    if answer not in ("", "yes", "no"):
        sys.exit(f"{SETTING} must be yes or no")
    print(plan, flush=True)
    if answer:
        print(f"{'Going ahead' if answer == 'yes' else 'Not installing'}, because {SETTING} is {answer}.", flush=True)
        return answer == "yes"
    if not has_terminal():
        print(f"Going ahead, because there is no terminal to ask at. {SETTING}=no declines.", flush=True)
        return True
    try:
        return input("Go ahead? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
