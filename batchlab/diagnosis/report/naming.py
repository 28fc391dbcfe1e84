"""Which of a sample's files to name. Naming a sound one may get it deleted, so "" means unsure."""

from collections.abc import Sequence

from batchlab.diagnosis.facts import Fact, FieldFact
from batchlab.diagnosis.field import commonest
from batchlab.diagnosis.pairs import holds
from batchlab.diagnosis.scan.files import header_of, is_broken_image
from batchlab.diagnosis.survey import Survey

MOST_EXAMINED = 1000  # samples with several files, since each has its headers read


def files_of(places: Sequence[int], fact: Fact, survey: Survey) -> list[str]:
    names = []
    for number, place in enumerate(places):
        files = survey.scan.files[place]
        if len(files) > 1 and number < MOST_EXAMINED:
            files = _suspects(files, place, fact, survey)
        names.append(files[0] if len(files) == 1 else "")
    return names


def _suspects(files: list[str], place: int, fact: Fact, survey: Survey) -> list[str]:
    if not isinstance(fact, FieldFact):
        error = survey.scan.errors.get(place, "")
        return [file for file in files if file in error] or list(filter(is_broken_image, files))
    if fact.kind in ("channels differ", "ranks differ", "dtypes differ"):
        usual = survey.scan.files[fact.groups[commonest(fact.groups)][0]]
        pairs = ((file, header_of(file), header_of(other)) for file, other in zip(files, usual))
        return [file for file, this, that in pairs if this and that and this.mode != that.mode]
    shape = fact.at.shapes.get(place, ())
    return [file for file in files if (header := header_of(file)) and holds(shape, header.size)]
