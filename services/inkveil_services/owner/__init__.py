"""The owner service: compiles, splits and seals models, on the side of whoever owns them."""
