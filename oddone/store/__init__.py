"""The only code that knows a Redis key. Every write of a running service can be repeated without harm."""
