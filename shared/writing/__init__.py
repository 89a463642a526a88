"""Columns out: CSV, JSON lines and Parquet."""

from .cells import Cells, cells_of
from .tables import TableWriter, csv_text, format_of, open_table

__all__ = ["Cells", "TableWriter", "cells_of", "csv_text", "format_of", "open_table"]
