"""Turns records into text, XML, JSON and HTML."""
