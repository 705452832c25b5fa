"""Find the spikes, the stuck sensor and the gap in a log of twelve thermometers, and mend it."""

import numpy as np
import pandas as pd

import robustpca as rp

# A week of readings: each room follows the sun and the heating in its own measure.
rng = np.random.default_rng(0)
times = pd.date_range("2025-03-03", periods=7 * 48, freq="30min", name="time")
sun = np.sin(2 * np.pi * (np.arange(len(times)) / 48 - 0.375))
heating = np.cumsum(rng.normal(0, 0.15, len(times)))
truth = rng.uniform(18, 22, 12) + np.outer(sun, rng.uniform(0.5, 4, 12))
truth += np.outer(heating, rng.uniform(0, 1, 12))
rooms = [f"room {number}" for number in range(1, 13)]
log = pd.DataFrame(truth + rng.normal(0, 0.05, truth.shape), times, rooms)

spikes = rng.random(log.shape) < 0.02
log += spikes * rng.choice([-1, 1], log.shape) * rng.uniform(2, 9, log.shape)
log.loc["2025-03-05 06:00":"2025-03-05 15:00", "room 4"] = np.nan  # a flat battery
log.loc["2025-03-07 04:00":"2025-03-07 19:00", "room 9"] = 17.5  # a frozen reading

parts = rp.decompose(log)
print(parts.episodes().groupby("kind").head(2))  # the two worst of each kind
mended = parts.repaired
print(f"The mended log is at most {np.abs(mended - truth).max(axis=None):.2f} °C off.")

rp.plots.cell_map(parts, rows=slice("2025-03-05", "2025-03-05 16:00")).figure.savefig("cells.png")
rp.plots.trace(parts, "room 9").figure.savefig("room-9.png")
