"""Fits on a real cluster of processes, compared with the same in this process."""

import json
import signal
import socket
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import dask
import numpy as np
import pytest

import routechoice as rc
from routechoice._core import progress
from routechoice.model.design import Design
from routechoice.model.effects.runs import frequent_runs
from routechoice.model.likelihood import likelihood_on
from routechoice.parallel import cluster as workers
from routechoice.parallel.cluster import Holder, executor_for
from routechoice.parallel.executor import Executor
from routechoice.trips.sample import Sample
from tests.support.batches import REWARD, gps, network, run, trips, write_inputs
from tests.support.cluster import Cluster, wait_until
from tests.support.roads import CASES, random_network, random_trips

MODEL = rc.Model(REWARD)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """With one worker that stays. A test removes those that it adds."""
    with closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        cluster.add_worker()
        yield cluster


@pytest.fixture(scope="module")
def alone(cluster):
    """The fit on that one worker."""
    return MODEL.fit(network(), trips(), scheduler=cluster.address)


def remove(cluster, worker):
    cluster.workers.pop(worker).kill()
    wait_until(lambda: worker not in cluster.client.nthreads())


def at_evaluations(actions):
    """Do `actions[n]` after a fit's n-th evaluation, which its progress tells."""
    count = 0

    def advance(steps=1, note="", left=None):
        nonlocal count
        count += 1
        actions.pop(count, lambda: None)()

    @contextmanager
    def display(name, total):
        yield advance if name == "Fitting" else lambda *_, **__: None

    return progress.shown_by(display)


def held(cluster):
    """The names of the results that each worker holds."""
    return {worker: sorted(keys) for worker, keys in cluster.client.has_what().items()}


def assert_agree(one, other):
    """Sums in another order, or Newton's method from another start, change the last digits."""
    assert one.converged and one.log_likelihood == pytest.approx(other.log_likelihood, rel=1e-12)
    for column in ("estimate", "standard_error"):
        np.testing.assert_allclose(one.table()[column], other.table()[column], rtol=1e-6)


@pytest.mark.parametrize("case", [*CASES, "effects"])
def test_the_likelihood_is_the_local_one(cluster, case, monkeypatch):
    monkeypatch.setattr("routechoice.model.likelihood.WORK_OF_A_CHUNK", 0.2)
    roads = random_network(1)
    observed = random_trips(roads, 1)
    effects = np.random.default_rng(0).normal(0, 0.1, len(roads.links) + len(roads.turns))
    with_effects = rc.Model("time", None, effects=True, penalty=1), [-3, *effects]
    model, theta = CASES.get(case, with_effects)
    local = model.likelihood(roads, observed, threads=1)
    with executor_for(None, cluster.client, roads) as executor:
        remote = likelihood_on(executor, local.design, Sample.of(observed)).evaluate(
            np.array(theta)
        )
    for ours, theirs in zip(local.evaluate(np.array(theta)), remote, strict=True):
        np.testing.assert_allclose(theirs, ours, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(("least_work", "count"), [(4, 1), (0.4, 2), (0.2, 4), (0.01, 16)])
def test_mce_has_only_the_chunks_that_are_worth_a_factorisation(
    cluster, monkeypatch, least_work, count
):
    monkeypatch.setattr("routechoice.model.likelihood.WORK_OF_A_CHUNK", least_work)
    local, theta = rc.Model(REWARD, None).likelihood(network(), trips()), np.array([-11.0, 0])
    with executor_for(None, cluster.client, network()) as executor:
        there = likelihood_on(executor, local.design, Sample.of(trips()))
        found = there.evaluate(theta)
    assert len(there._chunks) == count
    np.testing.assert_allclose(np.hstack(found), np.hstack(local.evaluate(theta)), rtol=1e-9)


def test_a_fit_with_effects_is_the_local_one(cluster, monkeypatch):
    monkeypatch.setattr("routechoice.model.likelihood.WORK_OF_A_CHUNK", 0.4)
    model = rc.Model(REWARD, None, effects=True, penalty=4, classes=1, nearby=False, runs=False)
    here, there = (model.fit(network(), trips(), scheduler=at) for at in (None, cluster.address))
    np.testing.assert_allclose(there.estimates.theta, here.estimates.theta, atol=1e-6)


def test_parameters_without_finite_values_raise_the_usual_error(cluster):
    design = rc.Model(REWARD, None).likelihood(network(), trips()).design
    refused = pytest.raises(rc.NoFiniteValuesError, match="value function diverges")
    with executor_for(None, cluster.client, network()) as executor, refused:
        likelihood_on(executor, design, Sample.of(trips()))([-0.1, 0])
    assert cluster.client.status == "running"


def test_other_weights_reach_the_workers(cluster):
    local = MODEL.likelihood(network(), trips())
    weights, theta = np.random.default_rng(0).random(len(trips())), [-10, 0, 0.1, 0]
    with executor_for(None, cluster.client, network()) as executor:
        there = likelihood_on(executor, local.design, Sample.of(trips()))
        value, gradient = there.weighted(weights)(theta)
    expected = local.weighted(weights)(theta)
    np.testing.assert_allclose([value, *gradient], [expected[0], *expected[1]], rtol=1e-8)


def test_spread_work_comes_back_in_order(cluster):
    for scheduler in (None, cluster.client):
        with executor_for(2, scheduler, 2) as executor:
            assert list(executor.spread(pow, range(9))) == [2**k for k in range(9)]


def test_the_command_gives_the_local_fit(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    earlier = set().union(*held(cluster).values())
    command = "fit town trips.csv --model mce --weights weight --reward length:C(weight)+left_turn"
    assert run(command, "--out", "here.json", "--threads", 1) == 0
    assert run(command, "--out", "there.json", "--scheduler", cluster.address) == 0
    here, there = (json.loads((tmp_path / f"{at}.json").read_text()) for at in ("here", "there"))
    assert there["converged"] and len(there["parameters"]["reward"]) == 4
    for field in ("parameters", "standard_errors"):
        assert there[field]["reward"] == pytest.approx(here[field]["reward"], rel=1e-6)
    wait_until(lambda: set().union(*held(cluster).values()) <= earlier)


def test_matching_gives_the_local_trips(cluster):
    traces = rc.read_traces(gps())
    here, there = (rc.match(network(), traces, scheduler=at) for at in (None, cluster.address))
    assert there.trips.to_frame().equals(here.trips.to_frame()) and there.quality.equals(
        here.quality
    )


def test_runs_and_drawn_links_reach_the_workers(cluster):
    sample = Sample.of(trips())
    design = Design.of(
        rc.Model("length", None, effects=True), network(), runs=frequent_runs(sample)
    )
    sample = replace(sample, drawn=trips().select(slice(None, None, -1)))
    theta = np.r_[-11, np.random.default_rng(0).normal(0, 0.1, len(design.effects))]
    with executor_for(None, cluster.client, network()) as executor:
        there = likelihood_on(executor, design, sample).evaluate(theta)
    here = likelihood_on(Executor(1), design, sample).evaluate(theta)
    assert design.network.runs
    np.testing.assert_allclose(np.hstack(there), np.hstack(here), rtol=1e-7, atol=1e-9)


def test_gmce_is_the_local_fit(alone):
    assert_agree(alone, MODEL.fit(network(), trips(), threads=1))


def test_no_bit_depends_on_the_number_of_workers(cluster, alone):
    worker = cluster.add_worker(threads=2)
    try:
        fit = MODEL.fit(network(), trips(), scheduler=cluster.address)
    finally:
        remove(cluster, worker)
    assert fit.log_likelihood == alone.log_likelihood and fit.table().equals(alone.table())


def test_the_network_is_sent_once_and_the_chunks_stay(cluster, monkeypatch):
    design = MODEL.likelihood(network(), trips()).design
    submit, sent = cluster.client.submit, []

    def record(function, *given, **options):
        sent.append((function, *map(type, given)))
        return submit(function, *given, **options)

    monkeypatch.setattr(cluster.client, "submit", record)
    with executor_for(None, cluster.client, network()) as executor:
        likelihood = likelihood_on(executor, design, Sample.of(trips()))
        likelihood([-11, 0, 0, 0])
        before = len(sent)
        likelihood([-10, 0, 0.1, 0])
        assert [call[0] for call in sent[before:]] == [Holder.call]
        likelihood_on(executor, design.without_scale(), Sample.of(trips()))([-10, 0])
    assert sum(rc.Network in call for call in sent) == 1


def test_a_worker_joins_and_is_killed_in_mid_fit(cluster, alone):
    added, seen = [], []

    def kill_during_the_next_evaluation():
        seen.extend(held(cluster)[added[0]])
        process = cluster.workers.pop(added[0])
        process.send_signal(signal.SIGSTOP)  # so that it is sure to owe an answer when it dies
        threading.Timer(0.5, process.kill).start()

    actions = {2: lambda: added.append(cluster.add_worker(threads=2))}
    actions[alone.estimates.evaluations - 3] = kill_during_the_next_evaluation
    with at_evaluations(actions), pytest.warns(rc.RouteChoiceWarning, match="was lost"):
        fit = MODEL.fit(network(), trips(), scheduler=cluster.address)
    assert not actions and sum(key.startswith("Holder") for key in seen) >= 2
    assert_agree(fit, alone)


def test_a_worker_lost_in_the_first_rough_fit_is_told(cluster, alone):
    worker = cluster.add_worker()
    actions = {2: lambda: remove(cluster, worker)}
    with at_evaluations(actions), pytest.warns(rc.RouteChoiceWarning, match=f"{worker} was lost"):
        fit = MODEL.fit(network(), trips(), scheduler=cluster.address)
    assert_agree(fit, alone)


def test_a_worker_with_another_version_is_refused(cluster, tmp_path):
    (about := tmp_path / "routechoice-0.1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: routechoice\nVersion: 0.1\n")
    worker = cluster.add_worker(PYTHONPATH=str(tmp_path))
    try:
        with pytest.raises(rc.RouteChoiceError, match=f"routechoice 0.1 at the worker {worker}"):
            MODEL.fit(network(), trips(), scheduler=cluster.client)
    finally:
        remove(cluster, worker)


def test_a_cluster_without_workers_or_scheduler_ends_in_a_message(
    cluster, alone, tmp_path, monkeypatch
):
    checkpoint = tmp_path / "checkpoint"
    with closing(Cluster(tmp_path)) as failing:
        with monkeypatch.context() as patch:
            patch.setattr(workers, "WAIT_SECONDS", 0.2)
            with pytest.raises(rc.RouteChoiceError, match=r"no worker for 0\.2 s"):
                MODEL.fit(network(), trips(), scheduler=failing.address)
        failing.add_worker()
        failing.client.close()
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
            at_evaluations({alone.estimates.evaluations - 1: failing.scheduler.kill}),
            pytest.raises(rc.RouteChoiceError, match="The cluster has failed"),
        ):
            MODEL.fit(network(), trips(), scheduler=failing.address, checkpoint=checkpoint)
    assert checkpoint.exists()
    resumed = MODEL.fit(network(), trips(), scheduler=cluster.client, checkpoint=checkpoint)
    assert_agree(resumed, alone)


@pytest.mark.parametrize(("scheme", "listens"), [("tcp", False), ("tcp", True), ("http", False)])
def test_a_scheduler_that_does_not_answer_is_named(scheme, listens):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(rc.InputError, match=f"No scheduler answers at {address}"):
            MODEL.fit(network(), trips(), scheduler=address)


def test_without_dask_the_message_says_what_to_install(cluster, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(rc.InputError, match=r'pip install "routechoice\[dask\]"'):
        MODEL.fit(network(), trips(), scheduler=cluster.address)
