"""What a user is asked about a link, and the answers on offer. The report and napari ask the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinlink.api.saved import explained, least_certain_links
from kinlink.core.arrays import Floats, Ints
from kinlink.core.neighbours import nearest_rows, neighbour_distance
from kinlink.core.tracks import Tracks
from kinlink.formats.corrections import Correction, Names

N_QUESTIONS = 100
_MOST_RIVALS = 2  # on each side
_BOTH_KEYS = "DF"  # one for each rival daughter
ANSWER_KEYS = f"YNAB1234{_BOTH_KEYS}"
_LEAST_PROBABILITY = 0.01  # of a rival
_NEIGHBOURS_OF_MARGIN = 1.2  # how far beyond its objects a close-up reaches, in distances between neighbours
_REACH = 1.5  # of an object that was no candidate, in lengths of the link or distances between neighbours


class Option(NamedTuple):
    """A link that was in the running, made or not."""

    earlier: int
    later: int
    probability: float
    """NaN where the method does not say."""
    is_made: bool
    is_taken: bool
    """Whether the later object follows another at present. It is not said of B's rival parents."""

    @property
    def chance(self) -> str:
        rounded = "" if np.isnan(self.probability) else f"{self.probability:.0%}"
        return {"0%": "<1%", "100%": ">99%"}.get(rounded, rounded)

    @property
    def odds(self) -> str:
        """As in "62% likely, linked"."""
        state = "linked" if self.is_made else "already taken" if self.is_taken else "not linked"
        return f"{self.chance} likely, {state}" if self.chance else state


class Answer(NamedTuple):
    key: str
    text: str
    help: str
    option: int
    """The place in ``Question.options`` of the link that it is about, or -1 if it is about an object."""
    corrections: tuple[Correction, ...]


@dataclass(frozen=True)
class Question:
    """Is object A followed by object B? Their rivals go by numbers."""

    earlier: int
    later: int | None
    """``None`` if nothing is near enough to ask about."""
    options: tuple[Option, ...]
    """The link from A to B, then others from A, then others into B."""
    kind: str
    """Such as "division", or empty for a plain link."""
    margin: float
    """How far around the objects a close-up must show, in physical units."""
    may_divide: bool

    @cached_property
    def names(self) -> dict[int, str]:
        """The name of each object's row."""
        asked = {self.earlier: "A"} | ({} if self.later is None else {self.later: "B"})
        rivals = dict.fromkeys(row for each in self.options for row in each[:2] if row not in asked)
        return asked | {row: str(number) for number, row in enumerate(rivals, 1)}

    @property
    def text(self) -> str:
        if self.later is None:
            return "Is A a real object?"
        return "Is B the same as A, or its daughter?" if self.may_divide else "Is B the same as A?"

    def link_name(self, option: Option) -> str:
        return f"{self.names[option.earlier]} → {self.names[option.later]}"

    def answers(self) -> Iterator[Answer]:
        if self.later is not None:
            yes, no = (Correction(action, (self.earlier, self.later)) for action in ("link", "unlink"))
            yield Answer("Y", "Yes, link", "Link A to B.", 0, (yes,))
            yield Answer("N", "No, unlink", "Keep A and B apart.", 0, (no,))
            for place, option in enumerate(self.options[1:], 1):
                link, from_a = Correction("link", option[:2]), option.earlier == self.earlier
                key = self.names[option.later if from_a else option.earlier]
                yield Answer(
                    key, "Instead", f"Link {self.link_name(option)}, and not A → B.", place, (no, link)
                )
                if from_a and self.may_divide:
                    yield Answer(
                        _BOTH_KEYS[place - 1], "Both", f"A divides into B and {key}.", place, (yes, link)
                    )
        for row, name in list(self.names.items())[:2]:
            yield Answer(
                name,
                f"{name} is false",
                f"{name} is no real object. Drop it.",
                -1,
                (Correction("drop", (row,)),),
            )


class Asker:
    """Makes the questions about one result."""

    def __init__(self, tracks: Tracks) -> None:
        self.tracks, self.names = tracks, Names(tracks.points)
        self._places = tracks.points.physical
        self._solved = explained(tracks)

    def doubtful(self, n: int = N_QUESTIONS) -> list[Question]:
        """Return the questions whose answers would help most."""
        return self.about(
            self._solved.doubtful_links(n) if self._solved else least_certain_links(self.tracks, n)
        )

    def about_ends(self, rows: Ints, next_rows: Ints) -> list[Question]:
        """Ask what became of ``rows``, where tracks end. ``next_rows`` are any of the frames after them."""
        nearest, distances = (each[:, 0] for each in self._nearest(rows, next_rows, 1))
        later = np.where(distances <= _REACH * self._apart(rows), nearest, -1)
        for place, options in enumerate(self._options_at(rows, 0)):
            later[place] = next(
                (each.later for each in options if each.probability >= _LEAST_PROBABILITY), later[place]
            )
        return self.about(np.column_stack((rows, later)))

    def about(self, links: Ints) -> list[Question]:
        """Return the question about each pair of rows, earlier first. The later may be -1."""
        earlier, later = links[:, 0], np.where(links[:, 1] < 0, links[:, 0], links[:, 1])
        onward, back, apart = self._options_at(earlier, 0), self._options_at(later, 1), self._apart(earlier)
        steps = np.linalg.norm(self._places[later] - self._places[earlier], axis=1)
        nearest, distances = self._nearest(earlier, later, _MOST_RIVALS + 1)
        nearest[distances > _REACH * np.maximum(steps, apart)[:, None]] = -1
        may_divide = self.tracks.settings.get("divisions") is not False
        questions = []
        for place, (a, b) in enumerate(links.tolist()):
            options: tuple[Option, ...] = ()
            if b >= 0:
                known = {each.later: each for each in onward[place]}
                near = [b, *(row for row in nearest[place].tolist() if row not in (b, -1))]
                asked, *others = (known.get(row) or self._option(a, row) for row in near)
                # If no other link from A was in the running, the nearest object stands in.
                options = (
                    asked,
                    *(_rivals(asked, onward[place]) or others[:1]),
                    *(each._replace(is_taken=False) for each in _rivals(asked, back[place])),
                )
            kind, margin = self._kind(options), _NEIGHBOURS_OF_MARGIN * float(apart[place])
            questions.append(Question(a, None if b < 0 else b, options, kind, margin, may_divide))
        return questions

    def _kind(self, options: tuple[Option, ...]) -> str:
        if not options:
            return ""
        tracks, (earlier, later, _, is_made, _) = self.tracks, options[0]
        n_after, n_before = tracks.n_successors[earlier], tracks.n_predecessors[later]
        kinds = {
            "division": is_made and n_after > 1,
            "merge": is_made and n_before > 1,
            "missed division?": not is_made and n_after == 1 and n_before == 0,
            "broken track?": not is_made and n_after == 0 and n_before == 0,
            "other parent?": not is_made,
            "gap": tracks.points.frames[later] - tracks.points.frames[earlier] > 1,
        }
        return next((kind for kind, holds in kinds.items() if holds), "")

    def _options_at(self, rows: Ints, end: int) -> list[list[Option]]:
        """Return the links that start (``end`` 0) or end (1) at each row: those made, then the likeliest."""
        tracks = self.tracks
        unknown = np.full(len(tracks.edges), np.nan)
        sources = [(tracks.edges, unknown if tracks.confidence is None else tracks.confidence, True)]
        if self._solved is not None:
            sources.append((self._solved.candidates.edges, self._solved.candidates.probabilities, False))
        found: dict[int, dict[int, Option]] = {row: {} for row in rows.tolist()}
        for edges, probabilities, is_made in sources:
            near = np.flatnonzero(np.isin(edges[:, end], rows))
            near = near[np.argsort(-probabilities[near], kind="stable")]
            for link, probability in zip(edges[near].tolist(), probabilities[near].tolist(), strict=True):
                found[link[end]].setdefault(
                    link[1 - end], self._option(link[0], link[1], probability, is_made)
                )
        return [list(found[row].values()) for row in rows.tolist()]

    def _option(self, earlier: int, later: int, probability: float = np.nan, is_made: bool = False) -> Option:
        return Option(earlier, later, probability, is_made, bool(self.tracks.n_predecessors[later]))

    def _nearest(self, rows: Ints, in_frames_of: Ints, k: int) -> tuple[Ints, Floats]:
        moments = self.names.moments
        searched = moments.copy()
        searched[list(self.tracks.settings.get("dropped", ()))] = moments.min(initial=0) - 1  # in no frame
        return nearest_rows(self._places, searched, self._places[rows], moments[in_frames_of], k)

    def _apart(self, rows: Ints) -> Floats:
        """Return the distance to each object's second neighbour: one close neighbour may be its sister."""
        distances = self._nearest(rows, rows, 3)[1][:, 2]
        return np.where(np.isfinite(distances) & (distances > 0), distances, self._usual_distance)

    @cached_property
    def _usual_distance(self) -> float:
        steps = np.linalg.norm(np.diff(self._places[self.tracks.edges], axis=1)[:, 0], axis=1)
        longest_step = float(np.quantile(steps, 0.99)) if len(steps) else 0.0
        return neighbour_distance(self._places, self.names.moments) or 2 * longest_step or 1.0


def _rivals(asked: Option, options: list[Option]) -> list[Option]:
    others = (each for each in options if each[:2] != asked[:2])
    return [each for each in others if each.is_made or each.probability >= _LEAST_PROBABILITY][:_MOST_RIVALS]
