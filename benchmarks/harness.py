"""Time our side and its peers in turns, and check that our answer is at least as good."""

import itertools
import math
import re
import statistics
import time
from dataclasses import dataclass, field

_fresh = itertools.count()


def unseen(formula, names):
    """The formula with its parameters renamed, so that no cache spares us parsing and deriving."""
    new = {name: f"{name}_{next(_fresh)}" for name in names}
    return re.sub(r"[A-Za-z_]\w*", lambda word: new.get(word[0], word[0]), formula), new


@dataclass
class Case:
    """Each side is a function of nothing that returns how bad its answer is, or None."""

    name: str
    ours: object
    peers: dict = field(default_factory=dict)
    targets: dict = field(default_factory=dict)  # the least ratio to each peer
    repeats: int = 5
    slack: float = 1e-9  # by how much, relatively, our answer may be worse
    floor: float = 0.0  # and absolutely
    most_seconds: float | None = None  # a target for our own time

    def measure(self):
        sides = {"ours": self.ours, **self.peers}
        seconds, badness = {name: [] for name in sides}, {}
        for _ in range(self.repeats):
            for name, side in sides.items():
                if sum(seconds[name]) < 8:  # a slow peer is timed fewer times
                    began = time.perf_counter()
                    answer = side()
                    seconds[name].append(time.perf_counter() - began)
                    badness[name] = answer() if callable(answer) else answer  # judged off the clock
        return {name: statistics.median(times) for name, times in seconds.items()}, badness

    def rows(self):
        """Lines of a Markdown table, and whether all is well."""
        seconds, badness = self.measure()
        lines, well = [], seconds["ours"] <= (self.most_seconds or math.inf)
        own = duration(seconds["ours"])
        if self.most_seconds:
            own += f" ({'target' if well else 'MISSES'} {duration(self.most_seconds)})"
        for peer in self.peers or ["none"]:
            cells = [self.name, own, peer, "", "", ""]
            if peer in seconds:
                ratio, target = seconds[peer] / seconds["ours"], self.targets.get(peer)
                met = ratio >= (target or 0)
                verdict = self._compared(badness["ours"], badness[peer])
                well &= met and verdict != "WORSE"
                aim = f" ({'target' if met else 'MISSES'} {target:g}×)" if target else ""
                cells[3:] = duration(seconds[peer]), f"{ratio:.3g}×{aim}", verdict
            lines.append(f"| {' | '.join(cells)} |")
        return lines, well

    def _compared(self, ours, theirs):
        if ours is None or theirs is None:
            return ""
        margin = self.slack * abs(theirs) + self.floor
        return (
            "better"
            if not theirs <= ours + margin
            else "same"
            if ours <= theirs + margin
            else "WORSE"
        )


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
