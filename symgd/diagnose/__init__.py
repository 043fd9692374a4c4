"""What kind of point a run ended at, and the verdict that follows."""
