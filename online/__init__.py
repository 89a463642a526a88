"""Packets or records in, incidents and metrics out."""
