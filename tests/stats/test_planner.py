import argparse
import json

import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from oddone import find_outliers
from oddone.stats.planner import plan
from oddone_service.commands import plan as command
from oddone_service.routes.planner import router

QUESTION = {"sensors": 100, "outliers": 8, "symbols": 1000, "distance": 0.5, "rate": 2}


def run(question, *flags):
    parser = argparse.ArgumentParser()
    command.configure(parser)
    return command.run(parser.parse_args([f"--{name}={value}" for name, value in question.items()] + list(flags)))


@pytest.fixture
def client():
    app = FastAPI()
    app.include_router(router)
    return TestClient(app)


@pytest.mark.parametrize(("symbols", "distance"), [(10, 0.2), (1000, 0.5)])
def test_the_default_detector_needs_about_what_is_planned(symbols, distance):
    rng, events = np.random.default_rng(0), plan(100, 8, symbols, distance, 1).default.events
    weights = (1 + distance * np.outer(np.arange(100) < 8, (-1) ** np.arange(symbols))) / symbols

    def recall(n):
        return np.mean([np.isin(range(8), find_outliers(rng.multinomial(n, weights)).outliers) for _ in range(5)])

    assert recall(events // 2) < 0.8 < recall(events * 2)


def test_the_figures_are_ordered_and_grow_more_slowly_than_the_alphabet():
    small, large = plan(**QUESTION), plan(**QUESTION | {"symbols": 100_000})
    assert small.lower_bound_shape.events < small.default.events < small.printed.events
    assert small.default.seconds == small.default.events / 2
    assert 5 < large.default.events / small.default.events < 20


@pytest.mark.parametrize("question", [(3, 1, 2, 2, 1e9), (10**9, 10**8, 10**9, 1e-6, 1e-9)])
def test_the_ends_of_every_range_have_an_answer(question):
    result = plan(*question)
    assert 0 < result.default.seconds < result.printed.seconds < np.inf


def test_the_command_and_the_endpoint_agree(client, capsys):
    assert run(QUESTION, "--json") == 0
    assert json.loads(capsys.readouterr().out) == client.get("/v1/plan", params=QUESTION).json()
    assert run(QUESTION) == 0
    assert "shape only" in capsys.readouterr().out


@pytest.mark.parametrize("wrong", [{"outliers": 50}, {"symbols": 1}, {"distance": 3}, {"rate": 0}, {"rate": "nan"}])
def test_an_impossible_question_names_its_cause(client, capsys, wrong):
    response = client.get("/v1/plan", params=QUESTION | wrong)
    assert (response.status_code, run(QUESTION | wrong)) == (422, 2)
    assert f"{next(iter(wrong))} must be" in response.text
    assert f"{next(iter(wrong))} must be" in capsys.readouterr().err
