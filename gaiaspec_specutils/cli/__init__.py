"""The ``gaiaspec`` command: arguments, progress and exit codes."""
