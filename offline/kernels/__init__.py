"""The compiled loops that fit models. They have a folder of their own, which keys their cache."""
