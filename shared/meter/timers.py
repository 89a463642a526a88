"""First-in, first-out timers, one for each slot, linked in a ring through timer 0.

Every queue has one fixed delay, so the order of arrival is the order of firing.
"""

import numpy as np

from ..compiled import RecordArray, step
from .layout import TIMER

NEVER = np.iinfo(np.int64).max


def new_timers(slots: int) -> np.ndarray:
    timers = np.zeros(slots + 1, TIMER)
    timers["due"][0] = NEVER
    return timers


@step
def start_timer(timers: RecordArray, slot: int, due: int) -> None:
    timer, last = timers[slot], timers[0].before
    timer.due, timer.before, timer.after = due, last, 0
    timers[last].after = timers[0].before = slot


@step
def stop_timer(timers: RecordArray, slot: int) -> None:
    timer = timers[slot]
    timers[timer.before].after = timer.after
    timers[timer.after].before = timer.before


@step
def first_slot(timers: RecordArray) -> int:
    return timers[0].after


@step
def first_due(timers: RecordArray) -> int:
    return timers[first_slot(timers)].due
