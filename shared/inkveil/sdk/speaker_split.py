"""The 60/40 split of Gold's thesis, section 5.4.3, with test impostors whom no model has heard."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import chain, cycle, islice
from pathlib import Path
from typing import NamedTuple

from inkveil.errors import BadInput
from inkveil.sdk.windows import VoiceWindows
from inkveil.voice.trials import Sessions, find_speakers
from inkveil.wire.gallery_settings import Settings

SETTINGS = Settings(modality="voice", method="trained")
IMPOSTOR_TRIALS = 2
"""For each of a speaker's own probes."""
IMPOSTOR_CLIPS = 300
"""Reading stops here, unless a speaker has more."""


class Speaker(NamedTuple):
    name: str
    enrolment: list[VoiceWindows]
    trials: list[list[VoiceWindows]]
    """Each is a recording of the speaker's own, followed by IMPOSTOR_TRIALS of impostors."""


class Split(NamedTuple):
    speakers: list[Speaker]
    impostors: list[VoiceWindows]
    """For training."""
    test_impostors: int
    """How many different recordings the trials have."""


def split_speakers(data: Sequence[Path], impostors: Sequence[Path], count: int) -> Split:
    """The first `count` speakers who can be enrolled. Without `impostors`, those after them are the impostors."""
    everyone, chosen = find_speakers(data), {}
    unread = iter(everyone.items())
    for name, sessions in unread:
        # Hashes shuffle the sessions together, in the same way on every machine.
        paths = sorted(_paths(sessions), key=lambda path: sha256(path.name.encode()).digest())
        enrolment, probes = _sixty_forty(list(_usable(paths)))
        if probes and sum(recording.amount for recording in enrolment) >= VoiceWindows.needed:
            chosen[name] = enrolment, probes
            if len(chosen) == count:
                break
    if not chosen:
        needed = f"{VoiceWindows.needed} seconds of speech in three fifths of their recordings"
        raise BadInput("too_few_speakers", f"no speaker has {needed}, and more to test on")

    others = find_speakers(impostors).items() if impostors else unread
    heard, unheard = _sixty_forty([_paths(sessions) for name, sessions in others if name not in chosen])
    longest = max(clip_count(enrolment) for enrolment, _ in chosen.values())
    training: list[VoiceWindows] = []
    for recording in _usable(_in_turn(heard)):
        training.append(recording)
        if clip_count(training) >= max(longest, IMPOSTOR_CLIPS):
            break
    wanted = IMPOSTOR_TRIALS * sum(len(probes) for _, probes in chosen.values())
    testing = list(islice(_usable(_in_turn(unheard)), wanted))
    if clip_count(training) < longest or not testing:
        detail = f"this needs other voices, with {longest} clips of 2.5 seconds among three fifths of them"
        raise BadInput("too_few_impostors", f"{detail}; give more with --impostors")
    posers = cycle(testing)
    speakers = [
        Speaker(name, enrolment, [[probe, *islice(posers, IMPOSTOR_TRIALS)] for probe in probes])
        for name, (enrolment, probes) in chosen.items()
    ]
    return Split(speakers, training, len(testing))


def clip_count(recordings: Iterable[VoiceWindows]) -> int:
    return sum(len(recording.windows) for recording in recordings)


def _sixty_forty[T](items: list[T]) -> tuple[list[T], list[T]]:
    """Dealt out three and two, so that neither part depends on how long the list is."""
    return [x for i, x in enumerate(items) if i % 5 < 3], [x for i, x in enumerate(items) if i % 5 >= 3]


def _paths(sessions: Sessions) -> list[Path]:
    return list(chain(*sessions.values()))


def _in_turn(speakers: list[list[Path]]) -> list[Path]:
    """One recording of each speaker before anyone's second."""
    return [path for _, path in sorted(entry for paths in speakers for entry in enumerate(paths))]


def _usable(paths: Iterable[Path]) -> Iterator[VoiceWindows]:
    recordings = (VoiceWindows([path], SETTINGS) for path in paths)
    return (recording for recording in recordings if recording.amount >= recording.probe_amount)
