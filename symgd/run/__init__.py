"""From a call of a verb to its outcome: options, preparation, and the choice of what runs."""
