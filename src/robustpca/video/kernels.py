"""The compiled loops behind the mask. Each takes stacks of one type, so that it compiles once."""

from robustpca.base.compiled import kernel
from robustpca.base.types import Array, Flags, Floats


@kernel
def blur_stack(pictures: Floats, row: Floats, out: Floats) -> None:
    """Blur by (1, 4, 6, 4, 1) / 16 both ways. `row` is scratch, 4 longer than a picture's row."""
    count, height, width = pictures.shape
    for index in range(count):
        for y in range(height):
            far_up, up = pictures[index, max(y - 2, 0)], pictures[index, max(y - 1, 0)]
            down = pictures[index, min(y + 1, height - 1)]
            far_down = pictures[index, min(y + 2, height - 1)]
            here, result = pictures[index, y], out[index, y]
            for x in range(width):
                row[x + 2] = far_up[x] + far_down[x] + 4 * (up[x] + down[x]) + 6 * here[x]
            row[0] = row[1] = row[2]
            row[width + 2] = row[width + 3] = row[width + 1]
            for x in range(width):
                near = row[x + 1] + row[x + 3]
                result[x] = (row[x] + row[x + 4] + 4 * near + 6 * row[x + 2]) * (1 / 256)


@kernel
def keep_regions(masks: Flags, seeds: Flags, largest: int, runs: Array, out: Flags) -> None:
    """Mark in `out` the regions that hold a seed or more than `largest` pixels.

    Runs of pixels along a row are joined to those that they touch in the row above. `runs` is
    scratch with a line for each: row, start, stop, parent, and the weight of its tree.
    """
    count, height, width = masks.shape
    for index in range(count):
        total = above = 0
        for y in range(height):
            line, seeded = masks[index, y], seeds[index, y]
            first, x = total, 0
            while x < width:
                start, weight = x, 0
                while x < width and line[x]:
                    weight |= seeded[x]
                    x += 1
                if x > start:
                    runs[total, 0], runs[total, 1], runs[total, 2] = y, start, x
                    runs[total, 3], runs[total, 4] = total, x - start + weight * largest
                    while above < first and runs[above, 2] <= start:
                        above += 1
                    for other in range(above, first):
                        if runs[other, 1] >= x:
                            break
                        root = other
                        while runs[root, 3] != root:
                            runs[root, 3] = runs[runs[root, 3], 3]
                            root = runs[root, 3]
                        if root != total:
                            runs[root, 3] = total
                            runs[total, 4] = min(runs[total, 4] + runs[root, 4], largest + 1)
                    total += 1
                while x < width and not line[x]:
                    x += 1
            above = first
        # A parent comes after its child, so this order hands each root's weight down.
        for run in range(total - 1, -1, -1):
            runs[run, 4] = runs[runs[run, 3], 4]
            if runs[run, 4] > largest:
                line = out[index, runs[run, 0], runs[run, 1] : runs[run, 2]]
                for x in range(len(line)):
                    line[x] = True


@kernel
def weigh_plane(
    residual: Floats,
    noise: Floats,
    shadow: Floats,
    tolerance: float,
    spike: float,
    clean: float,
    votes: Floats,
    spikes: Flags,
    agrees: Flags,
) -> None:
    """Add one colour plane of one frame, flattened, to the three results.

    A vote is the squared residual over the squared sum of `tolerance` deviations and the shadow.
    A spike passes `spike` deviations. A pixel agrees if it is within 3 of at most `clean` each.
    """
    for pixel in range(len(residual)):
        size, deviation = abs(residual[pixel]), noise[pixel]
        allowed = tolerance * deviation
        vote = size * size / (allowed * allowed + shadow[pixel] * shadow[pixel])
        votes[pixel] = max(votes[pixel], vote)
        spikes[pixel] |= size > spike * deviation
        agrees[pixel] &= (size < 3 * deviation) & (deviation < clean)
