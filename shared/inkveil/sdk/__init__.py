"""The side of the user and of the model owner: plain data in, sealed shares out."""
