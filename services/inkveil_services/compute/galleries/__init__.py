"""Galleries at one compute server: their storage, and the requests that read and change them."""
