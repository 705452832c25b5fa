"""The report of `robustpca video` and `robustpca demo`."""

from typing import Any

from robustpca.report.page import number, render, share
from robustpca.report.preview import Preview, Still

# The busiest moments that are listed; no two lie within a tenth of the recording.
_MOMENTS, _APART = 5, 0.1
_READINGS = {
    "Frame": "As recorded.",
    "Background": "What stays, or repeats itself.",
    "Foreground": "The difference: orange is brighter, blue darker.",
    "Mask": "White where there is an object.",
}


def recording_page(summary: dict[str, Any], preview: Preview) -> str:
    shown, rate = preview.encoded(), summary["frame_rate"]
    stills = [still for still, _ in shown]
    start, _, step = summary["settings"]["frames"].split(":")

    def place(index: int) -> str:
        """As the input counts its frames."""
        frame = int(start) + index * int(step)
        return f"frame {frame:,}" + (f" ({_clock(frame / int(step) / rate)})" if rate else "")

    moments = _busiest(stills, preview.count)
    top, last = preview.peak[0] or 1, max(preview.count - 1, 1)
    curve = [
        f"{1000 * at * preview.step / last:.1f},{100 - 92 * level / top:.1f}"
        for at, level in enumerate(preview.activity)
    ]
    noise = "unknown" if summary["noise"] is None else number(summary["noise"])
    return render(
        "recording.html",
        summary,
        finding=[_finding(summary, preview)],
        lead=_lead(summary, preview, place(preview.peak[1])),
        facts=[
            (f"{preview.count:,}", f"frames, {_clock(preview.count / rate)}" if rate else "frames"),
            (f"{summary['width']} × {summary['height']}", "pixels a frame"),
            (summary["rank"], "rank of the background"),
            (noise, "noise of a pixel"),
        ],
        cautions=summary["warnings"],
        readings=_READINGS,
        shape=stills[0].mask.shape,
        curve=" ".join(curve),
        top=share(preview.peak[0]),
        ends=[place(0), place(preview.count - 1)],
        moments=[(at, place(stills[at].index), share(stills[at].share)) for at in moments],
        player={
            "first": _opening(stills),
            # Thinned frames play at the recording's own speed, but never fewer than 5 a second.
            "delay": round(min(max(1000 * preview.count / len(stills) / (rate or 15), 33), 200)),
            "stills": [
                {
                    "at": still.index / last,
                    "text": f"{place(still.index)}: {share(still.share)} in the mask",
                    "pictures": urls,
                }
                for still, urls in shown
            ],
        },
    )


def _finding(summary: dict[str, Any], preview: Preview) -> str:
    if not preview.busy:
        return f"Nothing stands out from the background in {preview.count:,} frames."
    frames = "all" if preview.busy == preview.count else f"{preview.busy:,} of"
    return (
        f"Objects stand out from the background in {frames} {preview.count:,} frames; "
        f"they cover {share(summary['mask_fraction'])} of all pixels."
    )


def _lead(summary: dict[str, Any], preview: Preview, busiest: str) -> str:
    text = "For fainter objects, try a --sensitivity above 1."
    if preview.busy:
        text = f"The busiest is {busiest}, with {share(preview.peak[0])} of its pixels in the mask."
    if truth := summary.get("against_truth"):
        text += (
            f" This clip is generated, so its truth is known: the background is off by "
            f"{truth['background_error']:.2%}, and the mask has an F-measure of "
            f"{truth['mask_f']:.3f}, where 1 is perfect."
        )
    return text


def _opening(stills: list[Still]) -> int:
    """A busy frame, but a typical one: the very busiest is often a flash or a jolt."""
    busy = sorted((still.share, at) for at, still in enumerate(stills) if still.share)
    return busy[len(busy) * 3 // 4][1] if busy else 0


def _busiest(stills: list[Still], count: int) -> list[int]:
    chosen: list[int] = []
    for at in sorted(range(len(stills)), key=lambda at: -stills[at].share):
        gaps = (abs(stills[at].index - stills[other].index) for other in chosen)
        if stills[at].share and all(gap >= _APART * count for gap in gaps):
            chosen.append(at)
    return chosen[:_MOMENTS]


def _clock(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s"
