"""Self-contained HTML pages in which users' text stays text."""

from .html import Html, page, table, tag

__all__ = ["Html", "page", "table", "tag"]
