"""The YAML config file: handlers that need no Python, and schedules."""

from tickwheel.internal.config_file.handlers import CommandHandler, WebhookHandler
from tickwheel.internal.config_file.loader import Config, load_config, parse_config

__all__ = ["CommandHandler", "Config", "WebhookHandler", "load_config", "parse_config"]
