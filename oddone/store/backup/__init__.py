"""Copying every `oddone:*` key to a file and back.

The file holds values, not the server's own dumps, so it moves freely between Redis, Valkey, one node and a cluster.
"""
