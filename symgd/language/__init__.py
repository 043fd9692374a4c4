"""Text to a problem. The text is only ever matched against a grammar, never executed."""
