"""The `additive` protocol: n compute servers and a dealer, private against semi-honest parties."""
