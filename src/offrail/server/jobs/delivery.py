"""Emptying the outbox: at least once, with backoff, and in order for each incident."""

import logging

from offrail.fleet.incidents import Symptom
from offrail.server.service.fleet_transaction import FleetTransaction
from offrail.server.service.notify import DeliveryError, backoff_s
from offrail.server.service.service import Service
from offrail.store.db import counters
from offrail.store.fleet import outbox
from offrail.store.fleet.incidents import MONITOR_AGENT

log = logging.getLogger("offrail")

DELIVERIES = "monitor.deliveries"
ALERT_AFTER_FAILURES = 3
_LEASE_MARGIN_S = 5.0


def deliver_next(service: Service, channel: str) -> bool:
    """Try one delivery. False if none is due, or if the channel failed and should be left alone for a moment."""
    now = service.clock()
    with service.database.read() as connection:
        delivery = outbox.next_delivery(connection, channel, now)
    if delivery is None:
        return False
    with service.database.write() as connection:
        if not outbox.lease(connection, delivery, now + service.settings.alerts.timeout_s + _LEASE_MARGIN_S):
            return True
    failure = None
    try:
        service.notifier.deliver(channel, delivery.notice)
    except DeliveryError as error:
        failure = str(error)
        log.warning("an alert could not be delivered to %s: %s", channel, failure)
    with service.database.write() as connection, FleetTransaction(connection, service, service.clock()) as transaction:
        transaction.counts[counters.DELIVERIES, "delivered" if failure is None else "failed"] += 1
        if failure is None:
            transaction.clear(MONITOR_AGENT, DELIVERIES, channel)
            outbox.remove(connection, delivery)
            return True
        if delivery.attempts + 1 >= ALERT_AFTER_FAILURES:
            transaction.report(MONITOR_AGENT, Symptom(DELIVERIES, channel, f"Alerts do not reach {channel}: {failure}"))
        outbox.postpone(connection, delivery, transaction.now + backoff_s(delivery.attempts + 1), failure)
    return False
