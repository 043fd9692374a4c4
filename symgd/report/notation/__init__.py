"""Formulas in the notation of each format, and broken to fit its lines."""
