"""Tests of a lit suite, whole or split into statements."""
