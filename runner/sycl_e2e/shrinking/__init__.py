"""Makes a failure small, and writes it out as a program that needs nothing of ours."""
