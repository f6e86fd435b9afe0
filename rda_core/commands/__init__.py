"""The bodies of the `rda` commands. `rda_core.cli` imports each only when it is used."""
