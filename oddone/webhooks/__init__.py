"""What the API and the workers both know of webhooks: receivers, their deliveries, and the address guard."""
