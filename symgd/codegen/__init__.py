"""Derivations as programs in other languages."""
