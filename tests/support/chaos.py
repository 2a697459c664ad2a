"""Two APIs, two workers and a three-node cluster, killed at random while senders retry with their keys."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from tests.support.processes import Processes, wait_for
from tests.support.receiver import Receiver
from tests.support.traffic import sensor_id, symbol_events

FLEETS = ("a", "b", "c")  # one on each node
SENSORS, FAULTY = 40, 2


def ask(apis, method, path, **options):
    """Try each API in turn until one succeeds. Anything but a clear refusal or a dead process is a failure."""

    def attempt():
        for api in apis:
            try:
                response = httpx.request(method, api.url + path, timeout=20, verify=False, **options)
            except httpx.TransportError:
                continue
            if response.is_success:
                return [response.json()]
            assert response.status_code == 503, response.text
        return time.sleep(0.1)

    return wait_for(attempt, 120)[0]


def send(apis, fleet, faults_begin, stop):
    rng, acknowledged = np.random.default_rng(ord(fleet)), Counter()
    while not stop.wait(0.01):
        events = symbol_events(rng, SENSORS, FAULTY * faults_begin.is_set(), each=20)
        options = {"content": json.dumps(events), "headers": {"Idempotency-Key": str(acknowledged.total())}}
        receipt = ask(apis[:: rng.choice([1, -1])], "POST", f"/v1/fleets/{fleet}/events", **options)
        assert receipt["accepted"] == len(events)
        for event in events:
            acknowledged[event["sensor"]] += event["count"]
    return acknowledged


def survive(kills, seed):
    """Asserts that counts are exact and that each fault alerted once. Returns the events acknowledged."""
    rng, faults_begin, stop = np.random.default_rng(seed), threading.Event(), threading.Event()
    allow = {"ODDONE_WEBHOOK_ALLOW": "127.0.0.0/8"}
    with Processes() as processes, Receiver() as receiver, ThreadPoolExecutor() as pool:
        nodes = processes.cluster(3)
        apis = [processes.api(node.url, wait=False, **allow) for node in nodes[:2]]
        workers = [processes.worker(node.url, wait=False, **allow) for node in nodes[1:]]
        for process in apis + workers:
            process.wait_until_up()
        ask(apis, "POST", "/v1/webhooks", json={"url": receiver.url})
        for fleet in FLEETS:
            ask(apis, "PUT", f"/v1/fleets/{fleet}", json={"interval": "500ms"})
        senders = {fleet: pool.submit(send, apis, fleet, faults_begin, stop) for fleet in FLEETS}
        try:
            for kill in range(kills):
                time.sleep(rng.uniform(0.2, 1.5))
                if kill >= kills // 3:
                    faults_begin.set()
                role = (nodes, apis, workers)[kill % 3]
                victim = role[rng.integers(len(role))]
                victim.kill()
                victim.start()
                wait_for(lambda: all(httpx.get(f"{api.url}/readyz", verify=False).is_success for api in apis))
            planted = {(fleet, sensor_id(number)): 1 for fleet in FLEETS for number in range(FAULTY)}
            wait_for(lambda: _opened(receiver).keys() >= planted.keys(), 120)
        finally:
            stop.set()
        for fleet, sender in senders.items():
            acknowledged = sender.result()
            ask(apis, "POST", f"/v1/fleets/{fleet}/evaluations")
            counted = {s["sensor"]: s["events"] for s in ask(apis, "GET", f"/v1/fleets/{fleet}/sensors")["sensors"]}
            assert counted == acknowledged
            assert ask(apis, "GET", f"/v1/fleets/{fleet}")["events"] == acknowledged.total()
        alerts = ask(apis, "GET", "/v1/alerts")["alerts"]
        assert Counter((alert["fleet"], alert["sensor"]) for alert in alerts if alert["sensor"]) == planted, alerts
        assert _opened(receiver) == planted
        return sum(sender.result().total() for sender in senders.values())


def _opened(receiver):
    """A message that is sent again keeps its id, and counts once."""
    messages = {request.id: request.json for request in receiver.accepted}.values()
    opened = [message["data"] for message in messages if message["type"] == "alert.opened"]
    return Counter((alert["fleet"], alert["sensor"]) for alert in opened if alert["sensor"])
