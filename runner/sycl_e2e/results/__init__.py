"""What a run found, and how it is judged. No I/O."""

# What a run's identity is made of. It is here so that `--help` can list it and stay quick.
SUBJECTS = ("tests", "commit", "config", "params", "settings", "seed", "devices", "toolchain")
