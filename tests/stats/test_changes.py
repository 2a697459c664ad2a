import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.changes import CHECKS, EPOCH, EVERYONE, HEALTHY, ROUGH, null_log_p
from benchmarks.living import CODES, Event, Life, Recipe, last, scaled
from oddone.durations import DAY, HOUR, WEEK
from oddone.stats.changes import Stretch, find_drift, find_rate_changes, find_shift, learn_past
from oddone.stats.fleet.schedule import keep_cells
from oddone.stats.peers import compare_peers
from oddone.stats.samples import Symbols, Values

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NOW = EPOCH
ALERT = 1e-8  # about what the worker asks of one check in its shortest window
CYCLING = replace(ROUGH, cycles=0.5, volume_spread=0.3, per_hour=3000)
READINGS = Recipe(None, sensors=12, per_hour=120, individuality=5)


def lived(recipe, *events, age=WEEK, now=NOW, seed=0):
    return Life(recipe, np.random.default_rng(seed), now - age, events, joining=age).history(now)


def found(history, window=2 * HOUR, alpha=ALERT, past=None):
    """The kind and row of every change."""
    past, recent = past or learn_past(history), last(history, window)
    return {(kind, change.row) for kind, check in CHECKS.items() for change in check(past, recent, alpha=alpha)}


def found_in_any_window(history):
    past = learn_past(history)
    return {change for window in (120, 900, 2 * HOUR, DAY) for change in found(history, window, 1e-5, past)}


def without(history, gone):
    """Less the cells for whose row and start time `gone` is true."""
    sample = history.sample
    return replace(history, sample=keep_cells(sample, ~gone(sample.row, history.start[sample.period])))


def revalued(history, change, lead=0):
    """`change` takes each cell's value, row and a time within its period."""
    sample, within = history.sample, np.random.default_rng(0).random(len(history.sample.row))
    time = history.start[sample.period] + within * (history.end - history.start)[sample.period]
    values = change(sample.low, sample.row, time + lead)
    return replace(history, sample=replace(sample, low=values, high=values))


@pytest.mark.parametrize("fleet", ["rough", "rough, cycles, wandering", "rough, cycles, habits", "values"])
def test_every_check_holds_its_level_at_any_age(fleet):
    log_p = null_log_p(HEALTHY[fleet], 50, 600, 2 * WEEK)
    for level in (0.05, 0.01):
        assert (np.mean(log_p <= math.log(level), axis=0) <= level).all()


def test_drift_is_found_in_a_sensor_that_stays_within_its_peers_range():
    history = lived(Recipe(individuality=0.6, per_hour=3000), Event(NOW - 2 * HOUR, mix=scaled(2, 2)))
    assert 0 not in compare_peers(last(history, 2 * HOUR).sample).outliers
    (change,) = find_drift(learn_past(history), last(history, 2 * HOUR), alpha=ALERT)
    assert change.row == 0
    assert change.reasons[0].startswith("E2 is ")
    assert "% of its events, up from a usual" in change.reasons[0]
    assert NOW - DAY - 3 * HOUR <= change.details["since"] <= NOW - DAY


def test_drift_is_found_through_a_shared_cycle():
    assert found(lived(CYCLING, Event(NOW - 2 * HOUR, mix=scaled(4, 10)))) == {("drift", 0)}


def test_a_symbol_that_nobody_sent_before_is_named():
    recipe = Recipe(np.array([0.9, 0.1, 0]))
    history = lived(recipe, Event(NOW - HOUR, mix=lambda weights: weights + np.array([0, 0, 0.1])))
    (change,) = find_drift(learn_past(history), last(history, HOUR), alpha=ALERT)
    assert change.reasons[0].startswith("E2 is ")


@pytest.mark.parametrize("symbols", [3000, 20_000, 10**6])
def test_a_long_tail_of_symbols_does_not_fade_after_it_is_learnt(rng, symbols):
    names = [str(number) for number in range(symbols)]

    def hours(first, count):
        row, period = np.divmod(np.arange(20 * count * 400) // 400, count)
        column = rng.integers(symbols, size=len(row)) * (rng.random(len(row)) < 0.5)
        start = HOUR * (first + np.arange(count))
        return Stretch(Symbols(20, count, row, period, np.ones_like(row), column, names), start, start + HOUR)

    assert found(hours(24, 6), DAY, 0.05, learn_past(hours(0, 24))) == set()


def test_any_small_sample_gives_finite_answers(rng):
    for _ in range(150):
        sensors, periods = rng.integers(1, 8, 2).tolist()
        row, period = (rng.integers(size, size=sensors * periods * 3) for size in (sensors, periods))
        common = sensors, periods, row, period, 10 ** rng.integers(rng.choice([1, 13]), size=len(row))
        values = rng.choice(rng.choice([0, 1, -1e308, 1e308, 5e-324, 20.5], 2), len(row))
        sample = (
            Values(*common, values, values) if rng.random() < 0.5 else Symbols(*common, row % 2 + period % 2, "abc")
        )
        edges = rng.choice([1, 30, DAY], periods + 1).cumsum()
        history = Stretch(sample, edges[:-1], edges[1:])
        past = learn_past(history, earlier=learn_past(history))
        for change in (change for check in CHECKS.values() for change in check(past, history, alpha=0.5, delta=0)):
            assert -math.inf < change.log_p < 0
            assert json.dumps(change.details, allow_nan=False)
            assert change.reasons
            assert not {"nan", "inf"} & set(re.split(r"\W", " ".join(change.reasons)))


def test_symbols_are_known_by_name_and_not_by_column():
    history = lived(CYCLING)
    recent = last(history, 2 * HOUR)
    reordered = replace(recent.sample, column=7 - recent.sample.column, names=recent.sample.names[::-1])
    assert found(replace(recent, sample=reordered), past=learn_past(history)) == set()


@pytest.mark.parametrize(
    ("mix", "ways", "words"),
    [
        (lambda noise: noise + 2, {"both", "high"}, "its values average"),
        (lambda noise: noise - 2, {"both", "low"}, "down from a usual"),
        (lambda noise: noise * 4, {"both"}, "its values scatter by"),
    ],
)
def test_values_drift_only_in_the_direction_asked_for(mix, ways, words):
    history = lived(READINGS, Event(NOW - 2 * HOUR, mix=mix))
    past, recent = learn_past(history), last(history, 2 * HOUR)
    changes = {way: find_drift(past, recent, alpha=ALERT, direction=way) for way in ("both", "high", "low")}
    assert {way for way, some in changes.items() if some} == ways
    assert words in changes["both"][0].reasons[0]


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (0.01, 101_325), (1e30, -1e31)])
def test_units_do_not_matter(scale, offset):
    history = lived(READINGS, Event(NOW - 2 * HOUR, mix=lambda noise: noise + 2))
    both = history, revalued(history, lambda value, *_: value * scale + offset)
    (plain,), (converted,) = (find_drift(learn_past(each), last(each, 2 * HOUR)) for each in both)
    assert converted.log_p == pytest.approx(plain.log_p, rel=1e-3)


@pytest.mark.parametrize(
    ("check", "event"),
    [
        (find_drift, Event(NOW - HOUR, mix=scaled(4, 10))),
        (find_shift, Event(NOW - HOUR, EVERYONE, mix=scaled(4, 10))),
        (find_rate_changes, Event(NOW - HOUR, rate=10)),
    ],
)
def test_a_change_smaller_than_delta_is_not_reported(check, event):
    history = lived(Recipe(per_hour=3000), event)
    past, recent = learn_past(history), last(history, HOUR)
    assert check(past, recent, alpha=ALERT, delta=0.1)
    assert not check(past, recent, alpha=ALERT, delta=0.8)


def test_one_wild_value_neither_is_drift_nor_hides_it_later():
    def glitch(value, row, time):
        for moment in (NOW - 3 * DAY, NOW - 600):
            value = np.where(
                np.arange(len(row)) == np.argmax((row == (moment > NOW - DAY)) & (time > moment)), 1e300, value
            )
        return value

    assert found(revalued(lived(READINGS, Event(NOW - 2 * HOUR, mix=lambda noise: noise + 2)), glitch)) == {
        ("drift", 0)
    }


@pytest.mark.parametrize(
    "signal",
    [
        lambda value, row, time: np.full(len(row), 21.5),
        lambda value, row, time: row + value % 1 / 10 + 5 * np.sin(2 * np.pi * time / DAY),
        lambda value, row, time: np.round(row / 3 + value % 1 / 5 + 2 * np.sin(2 * np.pi * time / DAY)),
        lambda value, row, time: value % 1 / 10 + (row < 2) * np.sin(2 * np.pi * time / 2700),
        lambda value, row, time: value % 1 / 10 + np.sin(2 * np.pi * time / 2700),
        lambda value, row, time: 1.0 * (value % 1 < 0.002),
    ],
    ids=["constant", "precise with a cycle", "whole numbers", "two oscillate", "all oscillate", "a rare flag"],
)
def test_steady_habits_of_values_raise_nothing(signal):
    history = lived(replace(READINGS, sensors=10, per_hour=360))
    for lead in range(0, 24 * 3600, 15_060):
        assert found_in_any_window(revalued(history, signal, lead)) == set()


@pytest.mark.parametrize("sensors", [1, EVERYONE])
@pytest.mark.parametrize(("every", "lasting"), [(HOUR, 120), (DAY, 600), (DAY, 120)])
def test_a_regular_job_raises_nothing(sensors, every, lasting):
    history = lived(Recipe(per_hour=3000))
    sample = history.sample
    begins = np.arange(NOW - lasting, NOW - WEEK, -every)[:, None]
    seconds = (np.minimum(history.end, begins + lasting) - np.maximum(history.start, begins)).clip(0).sum(axis=0)
    extra = (seconds[sample.period] * (sample.column == 1) * (sample.row < sensors)).astype(int)
    assert found_in_any_window(replace(history, sample=replace(sample, count=sample.count + extra))) == set()


@pytest.mark.parametrize("sensors", [EVERYONE, 21])
def test_a_roll_out_is_one_shift_and_no_drift(sensors):
    history = lived(replace(CYCLING, cycles=0.25), Event(NOW - 2 * HOUR, sensors, mix=scaled(4, 10)))
    assert found(history) == {("shift", None)}
    (change,) = find_shift(learn_past(history), last(history, 2 * HOUR))
    assert change.settled
    assert change.reasons[0].startswith("E4 is ")
    assert change.reasons[-1] == f"{min(sensors, 30) / 30:.0%} of the sensors moved that way"


def test_a_shift_is_not_settled_until_a_week_has_been_seen():
    history = lived(READINGS, Event(NOW - 2 * HOUR, EVERYONE, mix=lambda noise: noise + 2), age=6 * DAY)
    (change,) = find_shift(learn_past(history), last(history, 2 * HOUR), alpha=ALERT)
    assert not change.settled
    assert change.details["direction"] == "high"


@pytest.mark.parametrize("per_hour", [6, 3000])
def test_a_faulty_and_very_busy_fifth_of_a_large_fleet_is_no_shift(per_hour):
    fault = Event(NOW - DAY, sensors=100, rate=50, mix=scaled(4, 100))
    assert ("shift", None) not in found_in_any_window(lived(replace(ROUGH, sensors=500, per_hour=per_hour), fault))


def test_sensors_that_join_and_leave_are_no_shift():
    history = lived(replace(CYCLING, sensors=60), Event(0, sensors=30, mix=scaled(1, 8)))
    history = without(
        history, lambda row, time: np.where(row < 30, time < NOW - 3 * DAY, (row > 34) & (time > NOW - DAY / 2))
    )
    assert found_in_any_window(history) == set()


def test_cycles_raise_nothing_when_a_long_retention_has_merged_the_past_into_half_days():
    for now in NOW + 20 * HOUR * np.arange(9):
        life = Life(replace(CYCLING, habits=True), np.random.default_rng(0), now - 3 * WEEK)
        assert found_in_any_window(life.history(now, retention=30 * DAY)) == set()
    life.events = [Event(now - 6 * HOUR, EVERYONE, mix=scaled(5, 30))]
    assert found(life.history(now, retention=30 * DAY)) == {("shift", None)}


def test_the_record_outlives_a_short_retention_and_knows_the_weekend():
    life, past, seen = Life(replace(CYCLING, sensors=10), np.random.default_rng(0), 0), None, []
    edges = NOW + HOUR * np.arange(16 * 24 + 1)
    whole = life.stretch(edges[:-1], edges[1:])
    for hours in range(12, 16 * 24, 4):
        kept = keep_cells(whole.sample, whole.sample.period < hours)
        so_far = replace(whole, sample=replace(kept, periods=hours), start=edges[:hours], end=edges[1 : hours + 1])
        past = learn_past(last(so_far, DAY), earlier=past)
        seen += [(hours, change.settled) for change in find_shift(past, last(so_far, 2 * HOUR), alpha=1e-4)]
    assert all(hours < 7 * 24 and not settled for hours, settled in seen)
    assert 14 * DAY < past.record.start[-1] - past.record.start[0] <= 15 * DAY

    life.events = [Event(0, EVERYONE, mix=scaled(4, 10))]
    assert [change.settled for change in find_shift(past, life.stretch(edges[-3:-1], edges[-2:]), alpha=ALERT)] == [
        True
    ]


@pytest.mark.parametrize("age", [600, DAY, WEEK])
@pytest.mark.parametrize("sensors", [1, 5, 30])
def test_a_reboot_loop_is_found_within_twenty_seconds(age, sensors):
    history = lived(Recipe(sensors=sensors, cycles=0.3), Event(NOW - 20, rate=100), age=age)
    assert found(history, 120) == {("rate", 0)}


def test_a_rate_says_how_many_events_and_which_way():
    history = lived(Recipe(), Event(NOW - 3 * HOUR, rate=0.1))
    (change,) = find_rate_changes(learn_past(history), last(history, 2 * HOUR), alpha=ALERT)
    assert change.details["direction"] == "low"
    assert change.details["ratio"] == pytest.approx(0.1, rel=0.25)
    assert change.reasons[0].startswith("sends ")
    assert "% of the " in change.reasons[0]


def test_a_sensor_that_works_by_day_only_is_still_caught_in_a_loop():
    noon = NOW // DAY * DAY + 12 * HOUR
    history = lived(Recipe(habits=True), Event(noon - 120, sensors=9, rate=100), now=noon)
    assert ("rate", 8) in found(history, 120)


@pytest.mark.parametrize("sensors", [1, 10, 25])
@pytest.mark.parametrize(("silent_from", "back_at"), [(HOUR, 0), (5 * HOUR, 1200), (6000, 600), (120, 0)])
def test_silence_and_late_uploads_are_not_a_rate(sensors, silent_from, back_at):
    history = without(
        lived(CYCLING), lambda row, time: (row < sensors) & (NOW - silent_from <= time) & (time < NOW - back_at)
    )
    assert found_in_any_window(history) == set()


def test_a_nightly_batch_is_a_habit():
    history = lived(Recipe())
    sample, nights = history.sample, np.arange(NOW - 30, NOW - WEEK, -DAY)[:, None]
    batch = ((history.start <= nights) & (nights < history.end)).any(axis=0)[sample.period] & (sample.row == 0)
    counts = sample.count + batch * (400 * CODES[sample.column]).astype(int)
    assert found_in_any_window(replace(history, sample=replace(sample, count=counts))) == set()


def test_a_whole_fleet_that_gets_busy_raises_no_rate():
    assert found_in_any_window(lived(CYCLING, Event(NOW - HOUR, EVERYONE, rate=20))) == set()


@pytest.mark.parametrize("lasted", [HOUR, 3 * DAY])
@pytest.mark.parametrize(
    "change", [{"rate": 100}, {"rate": 0.05}, {"mix": scaled(4, 30)}, {"mix": scaled(4, 30), "sensors": EVERYONE}]
)
def test_a_return_to_normal_raises_no_mirror_image(change, lasted):
    assert (
        found_in_any_window(
            lived(CYCLING, Event(NOW - DAY - lasted, end=NOW - DAY - 3 * HOUR * (lasted > DAY), **change))
        )
        == set()
    )


def test_a_change_stays_reported_for_a_day():
    for hours, expected in ((2, {("drift", 0)}), (23, {("drift", 0)}), (36, set())):
        assert found(lived(CYCLING, Event(NOW - hours * HOUR, mix=scaled(4, 30)))) == expected


def test_a_fleet_too_large_for_one_block_names_the_right_rows():
    events = Event(NOW - HOUR, sensors=3, rate=20), Event(NOW - HOUR, sensors=2, mix=scaled(4, 50))
    history = lived(Recipe(sensors=4500), *events, age=6 * HOUR)
    assert found(history, HOUR) == {("rate", 0), ("rate", 1), ("rate", 2), ("drift", 0), ("drift", 1)}


def test_a_large_fleet_of_thin_sensors_gets_few_features_and_still_shows_a_loop():
    recipe = Recipe(np.full(30, 1 / 30), sensors=2500, per_hour=4)
    history = lived(recipe, Event(NOW - 1800, rate=100), age=DAY)
    assert len(learn_past(history).features.labels) == 5
    assert found_in_any_window(history) == {("rate", 0)}


def test_a_newcomer_that_ignores_the_fleets_cycle_has_not_drifted():
    def indoors(value, row, time):
        return value + (row > 0) * 5 * np.sin(2 * np.pi * (time - NOW) / DAY + 1)

    history = without(lived(READINGS), lambda row, time: (row == 0) & (time < NOW - 12 * HOUR))
    assert found_in_any_window(revalued(history, indoors)) == set()
