"""Runs shards in worker processes. Every front end goes through here."""
