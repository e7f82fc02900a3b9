"""The page's bar charts, as inline SVG.

Positions across are percentages and heights are pixels, so that the bars fit any width while the text keeps its size.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from triage.cli.rendering.markup import Markup, tag
from triage.objects.meta import EPOCH
from triage.report.episodes import DAY
from triage.report.timeline import Timeline

_TOP, _BOTTOM = 10, 26  # the room for labels above and below the bars
_MOST_LABELS = 8  # A phone shows every other one.
_LABEL_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)


def bar_chart(
    timeline: Timeline, bars: Sequence[Mapping[str, float]], titles: Sequence[str], label: str, height: int
) -> Markup:
    """Each bucket has a title and a bar, whose parts are stacked and named by their CSS class."""
    ticks = _ticks(max(sum(bar.values()) for bar in bars))
    base, scale, slot = _TOP + height, height / ticks[-1], 100 / len(bars)
    shapes = []
    for tick in ticks:
        y = round(base - tick * scale)
        shapes.append(tag("line", x1=0, x2="100%", y1=y, y2=y, class_="grid" if tick else "axis"))
        shapes.append(tag("text", _short(tick), x=-8, y=y + 4, text_anchor="end"))
    for number, (bar, title) in enumerate(zip(bars, titles, strict=True)):
        across, top, parts = {"x": f"{(number + 0.12) * slot:.2f}%", "width": f"{0.76 * slot:.2f}%"}, float(base), []
        for name, amount in bar.items():
            if amount:
                top -= (size := max(1.5, amount * scale))  # One episode stays visible beside thousands.
                parts.append(tag("rect", **across, y=f"{top:.1f}", height=f"{size:.1f}", class_=name))
        shapes.append(tag("g", tag("title", title), parts))
    shapes += _time_axis(timeline, base)
    return tag("svg", shapes, class_="chart", height=base + _BOTTOM, role="img", aria_label=label)


def _ticks(most: float) -> list[int]:
    """Three to five round numbers from 0, of which the last is at least `most`."""
    step = next(each * 10**power for power in range(100) for each in (1, 2, 5) if most <= 4 * each * 10**power)
    return [step * number for number in range(max(2, math.ceil(most / step)) + 1)]


def _short(number: int) -> str:
    size, suffix = next(each for each in ((10**6, "M"), (1000, "k"), (1, "")) if number >= each[0] or each[0] == 1)
    return f"{number / size:.3g}{suffix}"


def _time_axis(timeline: Timeline, base: int) -> Iterator[Markup]:
    """A day's bar has its date beneath it. Shorter bars have round times at their left edges."""
    step, buckets = timeline.step, timeline.buckets
    candidates = [*(timedelta(seconds=each) for each in _LABEL_STEPS), *(step * times for times in range(1, 9))]
    every = next(each for each in candidates if not each % step and len(buckets) * step / each <= _MOST_LABELS)
    labelled = [(number, each.start) for number, each in enumerate(buckets) if not (each.start - EPOCH) % every]
    for position, (number, time) in enumerate(labelled):
        x = f"{(number + (0.5 if step == DAY else 0)) * 100 / len(buckets):.2f}%"
        clock = f"{time:%H:%M:%S}" if every < timedelta(minutes=1) else f"{time:%H:%M}"
        text = clock if (time - EPOCH) % DAY else f"{time.day} {time:%b}"
        minor = "minor" if position % 2 and len(labelled) > _MOST_LABELS // 2 else None
        yield tag("line", x1=x, x2=x, y1=base, y2=base + 5, class_="axis")
        yield tag("text", text, x=x, y=base + 20, text_anchor="middle", class_=minor)
