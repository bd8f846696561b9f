"""What a run found, and how it is judged. No I/O."""
