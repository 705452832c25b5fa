"""The compiled loops: over every pixel of every frame, and over the probes of its scores."""

import numpy as np
from numpy import float32 as f32
from numpy import uint16 as u16

from robustpca.base.compiled import inlined, inner, kernel
from robustpca.base.types import Array, Flags, Floats

# Evidence is kept in bytes, which blur quickest: so many levels to a vote, and to a deviation.
VOTE_LEVELS, DEVIATION_LEVELS, NO_DEVIATION = 20, 8, 128


@kernel
def split_rows(
    values: Array,
    top: int,
    pictures: Floats,
    gains: Floats,
    down: Floats,
    light: Floats,
    ignored: Flags,
    noise: Floats,
    numbers: Floats,
    background: Floats,
    foreground: Floats,
    evidence: Array,
    planes: Floats,
) -> None:
    """Split a frame's rows from `top` on, and weigh them while they are in the processor's cache.

    `light` holds the background's limits, one over the unit, the offset, and the other scores.
    Layers of one row are only room to work in. `ignored` and `evidence` may have no rows.
    """
    low, high, offset = light[0], light[1], light[3]
    level, slope, curve = gains[0], gains[1], gains[2]
    channels = values.shape[1] // planes.shape[1]
    for at in range(len(values)):
        y, kept = top + at, min(at, len(background) - 1)
        still, row, rest, seen, v = (
            pictures[0, y],
            background[kept],
            foreground[kept],
            values[at],
            down[y],
        )
        for x in range(len(row)):
            row[x] = offset + still[x] * (level[x] + v * (slope[x] + v * curve[x]))
        for index in range(1, len(pictures)):
            component, score = pictures[index, y], light[3 + index]
            for x in range(len(row)):
                row[x] += score * component[x]
        for x in range(len(row) if len(ignored) else 0):
            row[x] = np.nan if ignored[y, x // channels] else row[x]
        for x in range(len(row)):
            value = low if row[x] < low else row[x]
            value = high if value > high else value
            # What the model doesn't cover is all background.
            own = row.dtype.type(seen[x])
            value = value if value == value else own
            row[x], rest[x] = value, own - value
        if evidence.shape[1]:
            _weigh_row(rest, row, light[2], noise, y, numbers, evidence, planes)


@kernel
def weigh_rows(
    foreground: Floats,
    background: Floats,
    noise: Floats,
    numbers: Floats,
    evidence: Array,
    planes: Floats,
) -> None:
    for y in range(len(foreground)):
        _weigh_row(
            foreground[y],
            background[y],
            foreground.dtype.type(1),
            noise,
            y,
            numbers,
            evidence,
            planes,
        )


@inner
def _weigh_row(
    residual: Floats,
    background: Floats,
    scale: np.floating,
    noise: Floats,
    y: int,
    numbers: Floats,
    evidence: Array,
    planes: Floats,
) -> None:
    if len(residual) > planes.shape[1]:
        _split_colours(residual, background, scale, planes)
    else:
        changes, tints, lights = planes[0], planes[1], planes[2]
        for x in range(len(residual)):
            changes[x], tints[x], lights[x] = residual[x] * scale, 0, background[x] * scale
    last = len(noise) - 1
    _weigh(
        planes,
        noise[0, y],
        noise[1, y],
        noise[last, y],
        numbers,
        evidence[0, y],
        evidence[1, y],
        evidence[2, y],
    )


@inner
def _split_colours(
    residual: Floats, background: Floats, scale: np.floating, planes: Floats
) -> None:
    """The change of brightness, the squared change of colour, and the background's brightness."""
    changes, tints, lights = planes[0], planes[1], planes[2]
    for pixel in range(len(changes)):
        red, green = f32(residual[3 * pixel] * scale), f32(residual[3 * pixel + 1] * scale)
        blue = f32(residual[3 * pixel + 2] * scale)
        change = (red + green + blue) * f32(1 / 3)
        red, green, blue = red - change, green - change, blue - change
        changes[pixel], tints[pixel] = change, (red * red + green * green + blue * blue) * f32(0.5)
    for pixel in range(len(changes)):
        light = background[3 * pixel] + background[3 * pixel + 1] + background[3 * pixel + 2]
        lights[pixel] = f32(light * scale) * f32(1 / 3)


@inner
def _weigh(
    planes: Floats,
    brightness_noise: Floats,
    pooled_noise: Floats,
    colour_noise: Floats,
    numbers: Floats,
    votes: Array,
    departures: Array,
    spikes: Array,
) -> None:
    """Each pixel's evidence of an object. NaN is no evidence."""
    changes, tints, lights = planes[0], planes[1], planes[2]
    inflation, sensitivity, tolerance, depth = numbers[0], numbers[1], numbers[2], numbers[3]
    darker, brighter, spike = numbers[4], numbers[5], numbers[6]
    for pixel in range(len(votes)):
        change, noise = changes[pixel], inflation * brightness_noise[pixel]
        shadow, most = depth * abs(lights[pixel]), brighter if change > 0 else darker
        shadow = shadow if shadow < most else most
        allowed, tinted = tolerance * noise, tolerance * inflation * colour_noise[pixel]
        vote = change * change / (allowed * allowed + shadow * shadow)
        other = tints[pixel] / (tinted * tinted + shadow * shadow * f32(0.25))
        vote = sensitivity * sensitivity * (other if other > vote else vote)
        vote = vote if vote > 0 else f32(0)
        vote = vote if vote < f32(12) else f32(12)
        votes[pixel] = np.int32(vote * f32(VOTE_LEVELS) + f32(0.5))
        spikes[pixel] = (vote > f32(9)) & (sensitivity * abs(change) > spike * noise)
        # What is strong needs no pooling, and would get a halo from it.
        size = abs(change) if abs(change) < f32(6) * noise else f32(0)
        size = size if size < f32(3) * noise else f32(3) * noise
        size = sensitivity * size / (inflation * pooled_noise[pixel] + shadow * f32(0.1))
        size = size if size < f32(15) else f32(15)
        size = size if change > 0 else -size if change < 0 else f32(0)
        departures[pixel] = np.int32(size * f32(DEVIATION_LEVELS) + f32(NO_DEVIATION + 0.5))


@kernel
def pool(evidence: Array, top: int, limits: Array, sums: Array, masks: Flags, seeds: Flags) -> None:
    """Blur the evidence for some rows from `top` on, and compare it with the `limits`.

    The weights are 1, 4, 6, 4, 1 each way. With OpenCV's blurs it takes three times as long.
    """
    votes, departures, last = evidence[0], evidence[1], evidence.shape[1] - 1
    cap, winning, seed, extent, faint_seed = limits[0], limits[1], limits[2], limits[3], limits[4]
    full, capped, faint, width = sums[0], sums[1], sums[2], masks.shape[1]
    for row in range(len(masks)):
        sums[:] = 0
        for step, weight in enumerate((1, 4, 6, 4, 1)):
            y = max(last - abs(last - abs(top + row + step - 2)), 0)
            vote, departure = votes[y], departures[y]
            for x in range(width):
                full[x + 2] += u16(weight) * vote[x]
                capped[x + 2] += u16(weight) * min(u16(vote[x]), cap)
                faint[x + 2] += u16(weight) * departure[x]
        for line in (full, capped, faint):
            line[1], line[width + 2] = line[min(3, width + 1)], line[max(width, 2)]
            line[width + 3] = line[max(width - 1, 1)]
            line[0] = line[4]
        spikes, mask, seeded = evidence[2, top + row], masks[row], seeds[row]
        for x in range(width):
            pooled, middle = _across(faint, x), u16(256 * NO_DEVIATION)
            size = u16(max(pooled, middle) - min(pooled, middle))
            inside = (_across(capped, x) > winning) | (size > extent) | (spikes[x] > 0)
            mask[x] = inside
            seeded[x] = inside & ((_across(full, x) > seed) | (size > faint_seed) | (spikes[x] > 0))


@inlined
def _across(line: Array, x: int) -> np.uint16:
    return u16(line[x] + line[x + 4] + 4 * (line[x + 1] + line[x + 3]) + 6 * line[x + 2])


@kernel
def sort_columns(values: Floats) -> None:
    """Batcher's merge exchange on whole rows, with no NaN. NumPy takes four times as long."""
    count, width = values.shape
    top = 1
    while 2 * top < count:
        top *= 2
    for start in range(0, width, 128):
        bit = top
        while bit:
            half, wanted, apart = top, 0, bit
            while apart:
                for row in range(count - apart):
                    if row & bit == wanted:
                        low, high = (
                            values[row, start : start + 128],
                            values[row + apart, start : start + 128],
                        )
                        for x in range(len(low)):
                            a, b = low[x], high[x]
                            low[x], high[x] = a if a < b else b, b if a < b else a
                apart, half, wanted = half - bit, half // 2, bit
            bit //= 2


@kernel
def descend(
    residual: Floats,
    design: Floats,
    steps: Floats,
    scale: float,
    share: float,
    damping: float,
    work: Floats,
    normal: Floats,
) -> None:
    """Reweighted least squares, which updates `residual` and adds its coefficients to `steps`.

    The scale falls to 1, or to what holds `share` of the residuals. An outlier has no pull, but
    holds the fit back with the weight `damping`, so that a few inliers don't extrapolate.
    """
    weights, weighted = work[0], work[1]
    terms, probes = design.shape
    for _ in range(50 if share else 4):
        before, scale = scale, scale / 1.8 if scale > 1.8 else 1.0
        while scale < 1e30:
            within = 0
            for probe in range(probes):
                within += abs(residual[probe]) <= 0.3 * scale
            if within >= share * probes:
                break
            scale *= 1.25
        for probe in range(probes):
            ratio = residual[probe] * residual[probe] / (9 * scale * scale)
            weights[probe] = 1 / (1 + ratio * ratio * ratio)
        gained = 0.0
        for term in range(terms):
            line, pull = design[term], 0.0
            for probe in range(probes):
                pull += line[probe] * weights[probe] * residual[probe]
                weighted[probe] = line[probe] * (damping + (1 - damping) * weights[probe])
            for other in range(term, terms):
                line, total = design[other], 0.0
                for probe in range(probes):
                    total += weighted[probe] * line[probe]
                normal[term, other] = total
            normal[term, term] = normal[term, term] * (1 + 1e-9) + 1e-30
            normal[term, terms] = pull
        for term in range(terms):  # Gaussian elimination, on the upper triangle
            gained += normal[term, terms] * normal[term, terms] / normal[term, term]
            for other in range(term + 1, terms):
                factor = normal[term, other] / normal[term, term]
                for column in range(other, terms + 1):
                    normal[other, column] -= factor * normal[term, column]
        for term in range(terms - 1, -1, -1):
            line, step = design[term], normal[term, terms] / normal[term, term]
            steps[term] += step
            for other in range(term):
                normal[other, terms] -= step * normal[other, term]
            for probe in range(probes):
                residual[probe] -= step * line[probe]
        if scale > 0.7 * before and gained < 0.003 * probes * scale * scale:
            return
