"""Training, attacking and measuring models. No running service imports it."""
