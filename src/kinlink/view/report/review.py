"""The lists of a movie's report: doubtful links and tracks that end early, each entry as a question."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kinlink.analysis.lineages import Pedigree
from kinlink.api.corrections import corrections_of, is_by_auto
from kinlink.core.arrays import Ints
from kinlink.core.tables import wrap
from kinlink.core.tracks import Tracks
from kinlink.formats.corrections import Correction
from kinlink.formats.files import format_of
from kinlink.matching.series import Series
from kinlink.tracking.auto.explain.ends import END_REASONS
from kinlink.view.questions import Asker, Question
from kinlink.view.report.crops import Pictures, Wanted
from kinlink.view.report.scene import Content, Scene

_ENDS_LISTED = 15  # for each reason
_EXTENTS_AROUND = 1.5  # the margin of a close-up, in radii of its objects' group
_TIGHTEST = 3.0  # and it is at most this many times narrower than would show their neighbours
_NO_REASON = "no link"
_EXPLANATIONS = END_REASONS | {
    _NO_REASON: "Nothing was linked to its last detection. This method does not say why."
}
_MASK_ERRORS = {"split": "seems to be part of a cell", "merged": "seems to be two cells"}


class _Group(NamedTuple):
    heading: str
    note: str
    questions: list[Question]


@dataclass(frozen=True)
class Review:
    tracks: Tracks
    scene: Scene
    family: Pedigree

    @cached_property
    def _asker(self) -> Asker:
        return Asker(self.tracks)

    @cached_property
    def _explanations(self) -> dict[str, NDArray[Any]]:
        return self.tracks.method_columns(np.arange(len(self.tracks.points)))

    def _column(self, name: str) -> NDArray[np.str_]:
        """Return what ``Auto`` says of each row, or said when the table was saved; or else empty text."""
        table = wrap(self.tracks.points.table)
        if name in self._explanations:
            return np.ma.filled(self._explanations[name], "")
        if is_by_auto(self.tracks) and name in table.columns and table[name].dtype == nw.String:
            return np.asarray(table[name].fill_null("").to_numpy(), str)
        return np.full(len(table), "")

    @cached_property
    def _mask_errors(self) -> NDArray[np.str_]:
        return self._column("mask_error")

    @cached_property
    def end_reasons(self) -> tuple[list[str], Ints]:
        """The reasons, and for each track the place of its own: -1 if it divides, merges or lasts."""
        tails = self.family.tails
        early = (self.tracks.n_successors[tails] == 0) & self.scene.has_later[tails]
        early &= ~np.isin(tails, self.tracks.settings.get("dropped", ()))
        said = self._column("end_reason")[tails[early]]
        names, codes = np.unique(np.where(said == "", _NO_REASON, said), return_inverse=True)
        places = np.full(len(tails), -1)
        places[early] = codes
        return names.tolist(), places

    @cached_property
    def _doubtful(self) -> list[Question]:
        return self._asker.doubtful()

    @cached_property
    def _early_ends(self) -> list[_Group]:
        names, places = self.end_reasons
        groups = []
        for place in np.argsort(-np.bincount(places[places >= 0]), kind="stable"):
            ending = np.flatnonzero(places == place)
            longest = ending[np.argsort(-self._lengths[ending], kind="stable")[:_ENDS_LISTED]]
            rows = self.family.tails[longest]
            note = _EXPLANATIONS.get(names[place], "")
            note += f" The {len(longest)} longest are listed." if len(longest) < len(ending) else ""
            questions = self._asker.about_ends(rows, self.scene.in_next_frame(rows))
            groups.append(_Group(f"{names[place]} · {len(ending):,}", note.strip(), questions))
        return groups

    @cached_property
    def _lengths(self) -> Ints:
        return np.bincount(self.tracks.track_ids)

    @cached_property
    def _questions(self) -> list[Question]:
        return [*self._doubtful, *(each for group in self._early_ends for each in group.questions)]

    @property
    def rows(self) -> Ints:
        """Every object that a question shows."""
        return np.array([row for each in self._questions for row in each.names], np.int64)

    def content(self, page_rows: Ints, pictures: list[Pictures], saved_as: Path | None) -> Content:
        """``page_rows`` is each row's place among those that are drawn."""
        earlier = corrections_of(self.tracks)
        offered = (
            each for asked in self._questions for answer in asked.answers() for each in answer.corrections
        )
        corrections = list(dict.fromkeys([*earlier, *offered]))
        header, *texts = self._asker.names.lines(corrections)
        lines = dict(zip(corrections, texts, strict=True))
        items = iter(self._items(page_rows, pictures, lines))
        doubtful = [next(items) | self._doubt_entry(each) for each in self._doubtful]
        early = [
            {
                "heading": heading,
                "note": note,
                "items": [next(items) | self._end_entry(each) for each in asked],
            }
            for heading, note, asked in self._early_ends
        ]
        title = "Longest steps" if self.tracks.confidence is None else "Doubtful links"
        n_early = np.count_nonzero(self.end_reasons[1] >= 0)
        saving = {"start": header + "".join(map(lines.__getitem__, earlier)), **_how_to_apply(saved_as)}
        return {
            "lists": [
                {"title": title, "groups": [{"items": doubtful}]},
                {"title": f"Tracks that end early · {n_early:,}", "groups": early},
            ],
            "corrections": None if isinstance(self.tracks, Series) or not self._questions else saving,
        }

    def _items(
        self, page_rows: Ints, pictures: list[Pictures], lines: dict[Correction, str]
    ) -> list[Content]:
        scene, items = self.scene, []
        wanted: list[dict[int, Wanted]] = [{} for _ in pictures]
        for place, question in enumerate(self._questions):
            rows, a, margin = list(question.names), question.earlier, question.margin
            b = int(scene.in_next_frame(np.array([a]))[0]) if question.later is None else question.later
            if not pictures:  # which need room for whole cells
                margin = float(
                    np.clip(_EXTENTS_AROUND * scene.around(rows, 0)[1], margin / _TIGHTEST, margin)
                )
            for source, asked in zip(pictures, wanted, strict=True):
                if a in source.rows:
                    margin, frames = source.margin(margin), self.tracks.points.frames[[a, b]].tolist()
                    asked[place] = Wanted(frames, *scene.around(rows, margin), rows)
            content = {
                "frames": scene.frame_places[[a, b]].tolist(),
                "marks": [self._mark(question, row, int(page_rows[row])) for row in rows],
                "question": self._question(question, lines),
            }
            items.append(scene.close_up(rows, margin) | content)
        for source, asked in zip(pictures, wanted, strict=True):
            for place, crops in zip(asked, source.crops(list(asked.values())), strict=True):
                items[place]["crops"] = crops
        return items

    def _mark(self, question: Question, row: int, page_row: int) -> Content:
        is_later = any(row == each.later for each in question.options)
        text = self._asker.names.describe(row)
        if self.scene.positions.shape[1] == 3:
            text += f", z {self.scene.length(self.scene.positions[row, 0])}"
        frame = int(self.scene.frame_places[row])
        return {
            "name": question.names[row],
            "row": page_row,
            "side": int(is_later),
            "frame": frame,
            "text": text,
        }

    def _question(self, question: Question, lines: dict[Correction, str]) -> Content:
        marks = list(question.names)
        errors = [(name, self._mask_errors[row]) for row, name in question.names.items()]
        errors = [(name, error) for name, error in errors if error in _MASK_ERRORS]
        return {
            "text": " ".join([question.text, *(f"{name} {_MASK_ERRORS[error]}." for name, error in errors)]),
            "options": [
                {
                    "name": question.link_name(each),
                    "ends": [marks.index(row) for row in each[:2]],
                    "odds": each.odds,
                    "isMade": each.is_made,
                }
                for each in question.options
            ],
            "answers": [
                answer._asdict() | {"corrections": [lines[each] for each in answer.corrections]}
                for answer in question.answers()
                if not isinstance(self.tracks, Series)
            ],
        }

    def _doubt_entry(self, question: Question) -> Content:
        asked, describe = question.options[0], self._asker.names.describe
        step = float(np.linalg.norm(np.diff(self.scene.positions[list(asked[:2])], axis=0)))
        return {
            "value": self.scene.length(step).partition(" (")[0]
            if np.isnan(asked.probability)
            else asked.chance,
            "what": " · ".join(filter(None, [self._asker.names.pair(*asked[:2]), question.kind])),
            "when": f"frame {self.scene.frames[asked.later]}",
            "message": f"A is {describe(asked.earlier)}, and B is {describe(asked.later)}. "
            f"A step of {self.scene.length(step)}: {asked.odds}.",
        }

    def _end_entry(self, question: Question) -> Content:
        row, track = question.earlier, self.tracks.track_ids[question.earlier]
        length = int(self._lengths[track])
        candidate = (
            "Nothing is near it in the next frame."
            if question.later is None
            else "B is the best candidate to follow it."
        )
        return {
            "value": "",
            "what": f"track {track} · {length:,} detection{'s' * (length != 1)}",
            "when": f"frame {self.scene.frames[row]}",
            "message": f"Track {track} ends at A, {self._asker.names.describe(row)}. {candidate}",
        }


def _how_to_apply(saved_as: Path | None) -> Content:
    """Name the file of answers, and give the command. Neither names a folder."""
    if saved_as is None or format_of(saved_as) in (None, "masks"):
        return {
            "file": "corrections.csv",
            "how": "To apply them in Python:",
            "command": 'tracks = kl.correct(tracks, "corrections.csv")',
        }
    file = f"{Path(saved_as.name.removesuffix('.gz')).stem}_corrections.csv"
    words = (f"./{name}" if name.startswith("-") else name for name in (saved_as.name, file))
    return {
        "file": file,
        "how": "Put the file beside the tracks, and run:",
        "command": f"kinlink correct {shlex.join(words)} --report",
    }
