"""From one start to a verdict: solve, diagnose, recover."""
