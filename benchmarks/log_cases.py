"""Logs with no fault in them. Each is made from a generator and a count of hourly rows."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def wander(rng, rows, columns=1, memory=0.99):
    steps = rng.normal(size=(rows + 500, columns)) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], steps, axis=0)[500:]


def _day(rows):
    return np.sin(np.arange(rows) * np.pi / 12)[:, None]


def _switch(rng, rows, on, off):
    """Runs of these mean lengths."""
    lengths = rng.geometric(np.tile([1 / off, 1 / on], rows))
    return np.repeat(np.arange(len(lengths)) % 2, lengths)[:rows, None]


def thermometers(rng, rows):
    count = rng.integers(2, 8)
    shared = np.c_[2.5 * _day(rows), 2 * wander(rng, rows)] @ rng.uniform(0.6, 1.4, (2, count))
    return (18 + shared + rng.normal(0, 0.15, shared.shape)).round(rng.integers(0, 3))


def shares(rng, rows):
    returns = rng.standard_t(3, (rows, 1)) + rng.standard_t(3, (rows, 4))
    return (50 * np.exp(0.005 * returns.cumsum(axis=0))).round(2)


def rain_gauges(rng, rows):
    wet = wander(rng, rows, 1, 0.7) + 0.5 * rng.normal(size=(rows, 3)) > rng.uniform(-0.3, 2.2)
    return (wet * rng.weibull(0.7, wet.shape) * 2).round(1)


def weather_station(rng, rows):
    heading = (rng.uniform(0, 360) + 70 * wander(rng, rows) + rng.normal(0, 12, (rows, 1))) % 360
    wind = (3 + 2.5 * wander(rng, rows, 1, 0.9)).clip(0)
    air = thermometers(rng, rows)[:, :1]
    humidity = (80 - 5 * (air - 18) + 8 * wander(rng, rows, 1, 0.95)).clip(0, 100)
    return np.c_[heading, wind, air, humidity, rain_gauges(rng, rows)[:, 0]].round(1)


def solar_roof(rng, rows):
    sun = _day(rows).clip(0) * (1 - 0.7 * _switch(rng, rows, 2, 9))
    return np.c_[sun * rng.normal([950, 4000], [9, 40], (rows, 2)), 9 + 20 * sun].round(1)


def meter_totals(rng, rows):
    use = rng.exponential(size=(rows, 3)) * _switch(rng, rows, 100, 20)
    return (rng.uniform(0, 5000, 3) + use.cumsum(axis=0)).round(2)


def pump(rng, rows):
    running = _switch(rng, rows, rng.choice([4, 15, 80]), 60)
    load = running * rng.normal(1, 0.03, (rows, 1)) * [12, 2900, 45]
    casing = 20 + lfilter([1], [1, -0.9], running[:, 0]) + rng.normal(0, 0.1, rows)
    return np.c_[load + rng.choice([0, 0.05]) * rng.normal(size=load.shape), casing]


def shutdown(rng, rows):
    flows = (100 + 6 * wander(rng, rows) + rng.normal(0, 1, (rows, 3))) * [1, 0.4, 14]
    start = rng.integers(rows // 4, rows // 2)
    flows[start : start + rng.integers(10, rows // 5)] = 0
    return np.c_[flows, thermometers(rng, rows)[:, 0]]


def household(rng, rows):
    fridge, kettle = _switch(rng, rows, 6, 12), _switch(rng, rows, 1.2, 40)
    power = 150 + 30 * wander(rng, rows) + 90 * fridge + kettle * rng.normal(2000, 60, (rows, 1))
    return np.c_[power, 230 + wander(rng, rows, 1, 0.8)].round(1)


def server(rng, rows):
    requests = rng.poisson(np.exp(4 + _day(rows) + 0.4 * wander(rng, rows, 1, 0.9)))
    latency, errors = 20 * rng.lognormal(0, 0.9, rows), rng.negative_binomial(0.2, 0.1, rows)
    memory = 2000 + 3 * (np.arange(rows) % rng.integers(50, 400)) + rng.normal(0, 2, rows)
    return np.c_[requests, latency, errors, memory]


def furnace(rng, rows):
    setting = np.interp(np.arange(rows), np.linspace(0, rows, 8), rng.uniform(20, 900, 4).repeat(2))
    follows = lfilter([0.2], [1, -0.8], setting - setting[0]) + setting[0]
    door = _switch(rng, rows, 2, 300)
    return np.c_[setting.round(), follows + rng.normal(0, 0.5, rows), door]


def stream(rng, rows):
    storms = (rng.random(rows) < 0.003) * rng.lognormal(1.5, 1.2, rows)
    flow = 1 + lfilter([1], [1, -rng.uniform(0.7, 0.97)], storms)
    true = np.c_[flow**0.5, 3 * flow**1.3, 350 / flow**0.3]
    return true * rng.lognormal(0, [0.004, 0.06, 0.004], true.shape)


def shops(rng, rows):
    days = np.resize([1, 0.9, 0.9, 1, 1.3, 1.6, 0], rows) * (rng.random(rows) > 0.02)
    offers = 1 + 1.5 * (rng.random((rows, 4)) < 0.02)
    return rng.poisson(days[:, None] * offers * [300, 80, 20, 2] * rng.lognormal(0, 0.1, (rows, 4)))


KINDS = (
    *(thermometers, shares, rain_gauges, weather_station, solar_roof, meter_totals, pump),
    *(shutdown, household, server, furnace, stream, shops),
)


def hourly(X):
    return pd.DataFrame(X, pd.date_range("2025-01-01", periods=len(X), freq="h"), dtype=float)


def with_faults(X, rng, count=10):
    """A copy with some lone cells moved by 5 to 20 times their column's range; those cells."""
    measured = [at for at, column in enumerate(X.T) if len(np.unique(column)) > 10]
    cells = 4 + 8 * rng.permutation(len(X) // 8 - 1)[:count], rng.choice(measured, count)
    damaged = X.astype(float)
    sizes = rng.uniform(5, 20, count) * np.ptp(X, axis=0)[cells[1]]
    damaged[cells] += np.where(rng.random(count) < 0.5, sizes, -sizes)
    return damaged, cells
