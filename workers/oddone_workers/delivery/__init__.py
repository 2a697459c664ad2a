"""From a fleet's outbox to the receivers' queues (`relay`), and from there over HTTP (`Courier`)."""

from oddone_workers.delivery.courier import Courier
from oddone_workers.delivery.queueing import relay

__all__ = ["Courier", "relay"]
