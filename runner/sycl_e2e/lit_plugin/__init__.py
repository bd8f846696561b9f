"""The lit front end."""
