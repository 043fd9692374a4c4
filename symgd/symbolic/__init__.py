"""Formulas: reading them, differentiating them, and seeing their structure."""
