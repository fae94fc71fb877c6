"""The plaintext classifier and its defences against adversarial ink. See docs/defense.md."""
