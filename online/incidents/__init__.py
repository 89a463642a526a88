"""Flows are evidence; this package adds it up into incidents."""

from .incident import Incident
from .merge import Merger
from .stage import Incidents

__all__ = ["Incident", "Incidents", "Merger"]
