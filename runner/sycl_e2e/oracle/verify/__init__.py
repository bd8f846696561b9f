"""Calls a user's function on exact inputs, and says what is wrong with it. See verify.md."""
