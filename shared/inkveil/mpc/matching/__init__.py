"""Matching unit vectors by their cosine: checks, templates, and the search of a gallery."""
