"""The only code that knows a Redis key. Every write can be repeated without harm."""
