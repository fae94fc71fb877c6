"""The client service: plain REST for apps, on the side of the user."""
