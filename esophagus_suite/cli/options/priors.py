"""Options of the commands that read anatomical priors."""

from esophagus_suite.cli.options.shared import Commands

COMMANDS: Commands = {}
