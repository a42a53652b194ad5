"""The two kinds of handler that a config file can declare."""

import json
import os
import re
import shlex
from contextlib import suppress
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import QueueName


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InvalidInput("a program cannot be given a NUL character; remove it")
    return text


_Argument = Annotated[str, AfterValidator(_without_nul)]
_Required = Annotated[str, Field(min_length=1), AfterValidator(_without_nul)]


class CommandHandler(BaseModel):
    """Runs a program, given as an argument list (`command`) or as one line for a shell (`shell`)."""

    model_config = ConfigDict(extra="forbid")

    command: list[_Argument] | None = None
    shell: _Required | None = None
    shell_program: _Required = "/bin/sh"
    cwd: _Required | None = None
    env: dict[str, _Argument] = Field(default_factory=dict)
    stdin: str | None = Field(None, description="Fixed text for standard input, in place of the payload.")
    queue_name: QueueName | None = None

    @field_validator("command", mode="before")
    @classmethod
    def _check_command(cls, command: object) -> object:
        if isinstance(command, str):
            words = command.split()
            with suppress(ValueError):
                words = shlex.split(command)
            as_list = json.dumps(words, ensure_ascii=False)
            raise InvalidInput(f"write a list, command: {as_list}, or use shell: in place of command:")
        if isinstance(command, list) and not (command and command[0]):
            raise InvalidInput("name the program first, as in [ruby, download.rb]")
        return command

    @field_validator("cwd")
    @classmethod
    def _expand_home(cls, cwd: str | None) -> str | None:
        return cwd and os.path.expanduser(cwd)

    @field_validator("env", mode="before")
    @classmethod
    def _check_env(cls, env: object) -> object:
        if isinstance(env, list | str):
            raise InvalidInput("write variables as a mapping, as in env: {LANG: C}")
        for name in env if isinstance(env, dict) else ():
            if not re.fullmatch(r"[^=\0]+", str(name)):
                raise InvalidInput(f"{name!r} is not a variable's name; write NAME: value")
        return {} if env is None else env

    @model_validator(mode="after")
    def _check_one_program(self) -> Self:
        if (self.command is None) == (self.shell is None):
            raise InvalidInput("give exactly one of command, shell and url")
        return self


class WebhookHandler(BaseModel):
    """Sends the job to a URL, signed with the secret in the environment variable `secret_env`."""

    model_config = ConfigDict(extra="forbid")

    url: str
    secret_env: str | None = None
    queue_name: QueueName | None = None

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not re.search(r"\s", url):
                return url
        raise InvalidInput("give a full http or https address with no spaces, such as https://example.com/hook")

    @field_validator("secret_env")
    @classmethod
    def _check_secret_env(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise InvalidInput("give the name of an environment variable, such as HOOK_SECRET, not its value or $NAME")
        return name
