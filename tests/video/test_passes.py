import tracemalloc

import numpy as np
import pytest

from robustpca import InputError
from robustpca.video.passes import MAX_PIXELS, separate_in_passes
from robustpca.video.sample import take_sample

PLATE = np.random.default_rng(0).uniform(80, 160, (36, 48))
COLUMNS = np.arange(48)


class Stream:
    """Frames made on demand in one buffer: a soft shadow creeps across while a block circles."""

    def __init__(self, count, depth=0.2, stays=range(0)):
        self.depth = depth
        self.count, self.stays, self.passes = count, stays, 0

    def background(self, index):
        return PLATE * (1 - self.depth * np.exp(-(((COLUMNS - 48 * index / self.count) / 4) ** 2)))

    def mask(self, index):
        mask = np.zeros(PLATE.shape, bool)
        mask[3:11, (index + np.arange(6)) % 48] = True
        mask[18:32, 20:30] = index in self.stays
        return mask

    def __iter__(self):
        self.passes += 1
        rng, buffer = np.random.default_rng(1), np.empty(PLATE.shape, np.uint8)
        for index in range(self.count):
            picture = np.where(self.mask(index), 240, self.background(index))
            buffer[:] = np.rint(picture + rng.normal(size=PLATE.shape))
            yield buffer


def separate(stream):
    """The background's error in every frame, and the share of the mask that is wrong."""
    _, backgrounds, _, masks = map(np.array, zip(*separate_in_passes(stream), strict=True))
    indices = range(stream.count)
    error = backgrounds - [stream.background(index) for index in indices]
    return error, np.mean(masks != [stream.mask(index) for index in indices])


def test_slow_change_is_followed_without_seams_in_two_passes():
    stream = Stream(3000, depth=0.2)
    error, wrong = separate(stream)
    assert stream.passes == 2
    backgrounds = np.array([stream.background(index) for index in range(stream.count)])
    still = np.sqrt(np.mean((backgrounds - np.median(backgrounds, axis=0)) ** 2))
    misses = np.sqrt(np.mean(error**2, axis=(1, 2)))
    assert misses[50:].max() < still / 3
    assert misses.max() < 0.6 * still  # The first frames cannot know what the block covers.
    assert np.sqrt(np.mean(np.diff(error, axis=0) ** 2, axis=(1, 2))).max() < 1
    assert wrong < 0.005


def test_someone_who_stays_for_a_third_of_a_long_recording_does_not_fade():
    error, wrong = separate(Stream(3000, depth=0, stays=range(1200, 2200)))
    assert np.abs(error[:, 18:32, 20:30]).max() < 3
    assert wrong < 0.005


def test_memory_does_not_grow_with_the_length():
    def peak(count):
        tracemalloc.start()
        for _ in separate_in_passes(Stream(count)):
            pass
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    list(separate_in_passes(Stream(20)))
    assert peak(3000) < 1.05 * peak(600)


def test_the_sample_spans_the_recording_and_both_phases_of_a_flicker():
    frames = [np.full((1, 1), index) for index in range(1000)]
    kept = np.ravel(take_sample(frames, np.random.default_rng(0), lambda *_: None)[0])
    assert np.array_equal(kept // 8, np.arange(125))
    assert 0.3 < np.mean(kept % 2) < 0.7


def test_progress_reaches_the_end():
    told = []
    list(separate_in_passes(Stream(12), progress=lambda *state: told.append(state)))
    assert told[0] == ("Reading", 1, None)
    assert told[-1] == ("Separating", 12, 12)


def test_frames_that_can_be_read_only_once_are_refused():
    with pytest.raises(InputError, match="readable twice"):
        list(separate_in_passes(iter(Stream(12))))


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([], "at least 2 frames"),
        ([np.zeros((4, 4)), np.zeros((4, 5))], "frame 1 has shape"),
        ([np.zeros((4, 4), np.uint8), np.zeros((4, 4), np.uint16)], "frame 1 is uint16"),
        ([np.zeros((4, 4, 4))] * 2, "height, width, 3"),
        ([np.broadcast_to(0.0, (MAX_PIXELS, 1000))] * 2, "past the limit"),
    ],
)
def test_bad_frames_are_refused_with_the_cause(frames, cause):
    with pytest.raises(InputError, match=cause):
        separate_in_passes(frames)
