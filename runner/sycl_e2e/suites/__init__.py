"""The kinds of test, one to a folder."""
