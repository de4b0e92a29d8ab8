"""Options of the cohort audit."""

from esophagus_suite.cli.options.shared import Commands

COMMANDS: Commands = {}
