"""What the servers of `additive` open."""

from inkveil.mpc.additive.party import Server


def record_openings(monkeypatch):
    """A list that fills with the leader's (value, width), and what the other of two servers gets apart from it."""
    opened = []

    def record(name):
        real = getattr(Server, name)

        def recorded(self, share, *options):
            value = yield from real(self, share, *options)
            if self.is_leader or name == "open_apart":
                opened.append((value.copy(), options[0] if name == "open_masked" else 64))
            return value

        monkeypatch.setattr(Server, name, recorded)

    for name in ("open", "open_masked", "open_apart"):
        record(name)
    return opened
