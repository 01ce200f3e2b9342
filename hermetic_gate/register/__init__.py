"""`flake_register.yaml`: what runs have left unconfirmed, and what the project has decided about it."""
