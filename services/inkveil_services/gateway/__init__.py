"""The gateway: checks API keys and relays envelopes that it cannot read."""
