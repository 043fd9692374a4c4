"""Ranges of formulas over batches of boxes, which hold whatever the rounding."""
