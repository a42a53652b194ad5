"""The YAML config file: handlers that need no Python, and schedules."""

from tickwheel.config.handlers import CommandHandler, WebhookHandler
from tickwheel.config.loader import Config, load_config, parse_config

__all__ = ["CommandHandler", "Config", "WebhookHandler", "load_config", "parse_config"]
