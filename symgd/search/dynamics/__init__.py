"""Start values for fits of differential equations."""
