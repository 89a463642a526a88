"""flowsieve: a streaming network intrusion detector."""

__version__ = "0.1.0"
