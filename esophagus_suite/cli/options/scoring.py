"""Options of the commands that score models."""

from esophagus_suite.cli.options.shared import Commands

COMMANDS: Commands = {}
