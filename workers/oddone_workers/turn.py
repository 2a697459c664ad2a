"""A worker's turn with one fleet: take the lease, fold, evaluate, and save it all in one step."""

import asyncio
import contextlib

from oddone.clock import Clock
from oddone.durations import seconds
from oddone.sketch.sketch import Sketch
from oddone.store import alerts, fleets, leases, log, mutes, signatures
from oddone.store.archives import open_archive
from oddone.store.connection import Command, Store, StoreUnavailable
from oddone.store.fleets import Fleet
from oddone.store.leases import LEASE_SECONDS, PATIENCE, Lease, LeaseLost
from oddone_workers.checks.look import Scene
from oddone_workers.evaluation import evaluate, settle_edits
from oddone_workers.folding import Fold


class EvaluationFailed(Exception):
    """The counts were folded and saved all the same."""


def evaluation_is_due(fleet: Fleet, now: float) -> bool:
    return fleet.asked > fleet.answered or now >= fleet.due_at


async def take_turn(store: Store, name: str, clock: Clock) -> bool:
    """False if another worker has the fleet."""
    if (lease := await leases.acquire(store, name)) is None:
        return False
    renewing = asyncio.create_task(_keep(lease))
    try:
        fleet = await fleets.get(store, name)
        due = evaluation_is_due(fleet, clock())
        try:
            await _work(lease, fleet, clock(), evaluating=due)
        except (StoreUnavailable, LeaseLost):
            raise
        except Exception as error:
            if not due:
                raise
            await _work(lease, fleet, clock(), evaluating=False, failed=True)
            raise EvaluationFailed(name) from error
    finally:
        renewing.cancel()
    return True


async def _keep(lease: Lease) -> None:
    with contextlib.suppress(LeaseLost):
        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            with contextlib.suppress(StoreUnavailable):
                await lease.renew()


async def _work(lease: Lease, fleet: Fleet, now: float, *, evaluating: bool, failed: bool = False) -> None:
    store, name = lease.store, fleet.name
    archive = open_archive(store, fleet, PATIENCE)
    fold = await asyncio.to_thread(lambda: Fold(Sketch(archive), fleet.settings, now))
    entries = size = 0
    while entries < lease.entries:
        stretch = await log.read(store, name, entries, lease.entries, PATIENCE)
        if not stretch.entries:
            raise LeaseLost(name)
        await asyncio.to_thread(fold.apply, stretch.changes)
        entries, size = entries + stretch.entries, size + stretch.size
    await asyncio.to_thread(fold.age)

    commands: list[Command] = []
    wake_at = evaluate_at = fleet.evaluate_at
    if evaluating or failed:
        wake_at = evaluate_at = now + seconds(fleet.settings.interval)
        commands.append(leases.set_progress(name, answered=lease.asked, failed=int(failed)))
    if evaluating:
        scene = Scene(name, now, fleet.settings, fold.sketch, await signatures.load(store, name))
        muting = await mutes.load(store, name)
        evaluation = await asyncio.to_thread(evaluate, scene, fold, muting, asked=fleet.asked > fleet.answered)
        wake_at = evaluation.wake_at
        commands += alerts.save(name, evaluation.alerts)
        commands += mutes.forget_expired(name, muting, now)
    else:
        commands += alerts.save(name, await asyncio.to_thread(settle_edits, name, fold))

    commands += leases.save_archive(name, await asyncio.to_thread(archive.changes))
    commands += leases.trim_log(name, entries, size)
    for kind, added, removed in fold.name_changes():
        commands += leases.update_names(name, kind, added, removed)
    commands.append(leases.forget_events(name, fold.expired_events))
    commands.append(leases.set_progress(name, evaluate_at=evaluate_at, wake_at=wake_at))
    await lease.commit(commands)
