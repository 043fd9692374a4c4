"""Fits of several groups that share some of their parameters."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..compile.fit import Fit
from ..search.functions import descend_batch
from ..solve.curvature import curvature_of
from ..solve.linalg import scatter
from ..solve.nlp import NLP, Kinks
from ..solve.objective import Box, Evaluation, Objective, Order
from ..solve.pattern import Pattern


@dataclass(frozen=True)
class Ties:
    """The joint vector holds each group's own parameters in turn, then the shared ones."""

    shared: Mask  # a mask over one group's parameters
    sizes: Indices  # the rows of each group

    @cached_property
    def places(self) -> Floats:
        """For each group and parameter, its place in the joint vector."""
        groups, own = len(self.sizes), int((~self.shared).sum())
        places = np.empty((groups, len(self.shared)), int)
        places[:, ~self.shared] = np.arange(groups * own).reshape(groups, own)
        places[:, self.shared] = groups * own + np.arange(self.shared.sum())
        return places

    @cached_property
    def pattern(self) -> tuple[Pattern, Floats]:
        rows, columns = np.triu_indices(len(self.shared))
        return Pattern.of(
            self.places[:, rows].ravel(), self.places[:, columns].ravel(), self.places.max() + 1
        )

    def joined(self, points: Floats) -> Floats:
        joint = np.empty(self.places.max() + 1)
        joint[self.places] = points
        return joint


@dataclass(frozen=True)
class Tied:
    objective: Objective  # of one group at a time
    ties: Ties

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        places, count = self.ties.places, len(points)
        members = np.tile(np.arange(len(places)), count)
        each = self.objective(points[:, places].reshape(len(members), -1), order, members)
        shares = (self.ties.sizes / self.ties.sizes.sum())[members]

        def weighted(values: Floats) -> Floats:
            return (values.T * shares).T.reshape(count, -1)

        here = Evaluation(points, weighted(each.cost).sum(axis=1))
        if order >= Order.GRADIENT:
            here.gradient = scatter(weighted(each.gradient), places.ravel(), points.shape[1])
            here.noise = weighted(each.noise).sum(axis=1)
        if order > Order.GRADIENT:
            pattern, entries = self.ties.pattern
            upper = each.curvature.dense()[:, *np.triu_indices(places.shape[1])]
            here.curvature = curvature_of(
                pattern, scatter(weighted(upper), entries, len(pattern.rows))
            )
        return here


def tied(fit: Fit, ties: Ties) -> NLP:
    box = Box.of(ties.joined(fit.box.low), ties.joined(fit.box.high))
    own, objective = fit.nlp.kinks, Tied(fit.nlp.objective, ties)
    variables = frozenset(ties.places[:, sorted(own.variables)].ravel().tolist())

    def smoothed(point: Floats, step: Floats) -> NLP:
        assert own.smoothed is not None
        smooth = Tied(own.smoothed(point[ties.places], step[ties.places]).objective, ties)
        return NLP(smooth, box, kinks=Kinks(variables, unsmoothed=objective))

    def collapsed(points: Floats, groups: Indices | None) -> Mask:
        assert fit.nlp.collapsed is not None
        members = np.tile(np.arange(fit.groups), len(points))
        each = fit.nlp.collapsed(points[:, ties.places].reshape(len(members), -1), members)
        each = each.reshape(len(points), fit.groups, -1)
        # The other groups hold up a component whose parameters they share, unless all fail it.
        each &= ~(each & ties.shared).any(axis=2, keepdims=True) | each.all(axis=1, keepdims=True)
        return np.array([ties.joined(found) > 0 for found in each])

    kinks = Kinks(variables, smoothed if variables else None)
    nlp = NLP(objective, box, kinks=kinks, precision=fit.nlp.precision)
    if barrier := fit.nlp.barrier:
        nlp = replace(nlp, barrier=lambda weight: NLP(Tied(barrier(weight).objective, ties), box))
    return replace(nlp, collapsed=collapsed) if fit.nlp.collapsed else nlp


def agreed_start(fit: Fit, ties: Ties, points: Floats) -> Floats:
    """From separate fits: the shared values, among theirs, that suit all the groups best."""
    groups = np.arange(len(points))
    points = descend_batch(fit.nlp, points, groups, 30)[0]
    chosen = np.unique(np.linspace(0, len(points) - 1, 8 if len(points) < 200 else 2).astype(int))
    best, lowest = points, np.inf
    for source in [np.median(points, axis=0), *points[chosen]]:
        low, high = (np.where(ties.shared, source, end) for end in (fit.box.low, fit.box.high))
        pinned = replace(fit.nlp, box=Box(low, high))
        (own, own_costs), (borrowed, costs) = (
            descend_batch(pinned, starts, groups, 30)
            for starts in (points, np.tile(source, (len(points), 1)))
        )
        ends = np.where((costs < np.nan_to_num(own_costs, nan=np.inf))[:, None], borrowed, own)
        if (total := np.fmin(own_costs, costs) @ ties.sizes) < lowest:
            best, lowest = ends, total
    return ties.joined(best)
