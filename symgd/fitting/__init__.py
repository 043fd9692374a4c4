"""Fits beyond one model on one table: groups, shared parameters and robust scales."""
