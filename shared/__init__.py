"""What training and serving must agree on. Imports neither `offline` nor `online`."""
