"""Results as documents, pictures and source code."""
