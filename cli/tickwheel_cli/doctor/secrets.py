"""Keeping credentials out of a report, which is made to be pasted into a ticket."""

import os
import re
from urllib.parse import unquote

from tickwheel.internal.kafka.config import without_secrets
from tickwheel.internal.model.settings import Settings

# Patterns are used rather than a parser, because a password turns up in a message exactly when its URL cannot be
# parsed.
_LOGIN = re.compile(r"://[^:]*:(.*)@", re.DOTALL)
_PASSWORD_OPTION = re.compile(r"password=([^&]*)")


def redact(text: str, settings: Settings) -> str:
    url = settings.redis_url
    passwords = [*_LOGIN.findall(url), *(options := _PASSWORD_OPTION.findall(url))]
    # What follows an @ in an option is mistaken for the server's address, so it is hidden too.
    passwords += [password.rpartition("@")[2] for password in options]
    secrets = {
        *passwords,
        *map(unquote, passwords),
        settings.admin_key,
        settings.metrics_key,
        os.environ.get("TICKWHEEL_API_KEY", ""),
    }
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return without_secrets(text, settings)
