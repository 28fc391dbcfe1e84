import nbformat
import pytest
from nbformat.v4 import new_output

from lesson_faults import faults, folder_faults
from tools import ROOT, lessons, name_of
from tools.links import local_links
from tools.taught import lesson

each_lesson = pytest.mark.parametrize("path", lessons.LESSONS, ids=lambda path: path.stem)


@each_lesson
def test_lesson_has_no_fault(path):
    notebook = lessons.read(path)
    nbformat.validate(notebook)
    assert list(faults(notebook, name_of(path))) == []
    assert path.stat().st_size < 900_000
    assert notebook.metadata.batchlab_edition == lesson("00").metadata.batchlab_edition


@each_lesson
def test_readme_and_first_lesson_list_it(path):
    assert f"notebooks/{name_of(path)}" in (ROOT / "README.md").read_text(encoding="utf-8")
    first = lesson("00")
    assert path == lessons.LESSONS[0] or f"({name_of(path)})" in "".join(
        local_links(c.source) for c in first.cells
    )


@each_lesson
def test_no_cell_changes_or_leaves_the_readers_folder(path):
    cells = lessons.code_cells(lessons.read(path))
    assert [fault for cell in cells for fault in folder_faults(cell.source)] == []


@pytest.mark.parametrize(
    ("source", "is_fault"),
    [
        ("os.chdir(scratch_folder())", True),
        ("%cd ..", True),
        ("%%writefile predict.py\nprint()", True),
        ("%%writefile_temp predict.py\nprint()", False),
        ("%%writefile_temp predict.py\ntorch.save(log, f'rank{rank}.pt')", True),
        ("torch.save(masks, folder / 'masks.pt')", False),
        ("image.save('a.png')", True),
        ("target = Path('photos') / 'train'\ntarget.mkdir()", True),
        ("teaching.write_receipts(Path('receipts'))", True),
        ("Path('a.txt').write_text(text)", True),
        ("(folder / 'a.txt').write_text('text')", False),
        ("open('a.csv', 'w')", True),
        ("open('a.csv')", False),
        ("table.open('w', newline='')", False),
        ("TrainingArguments(output_dir='out')", True),
    ],
)
def test_a_write_to_the_readers_folder_is_told_from_others(source, is_fault):
    assert any(folder_faults(source)) == is_fault


def printing(text):
    return lambda _, code: code[2].outputs.append(new_output("stream", text=text))


def linking(target):
    return lambda notebook, _: notebook.cells[0].update(source=f"[here]({target})")


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda _, code: code[3].update(execution_count=None), "not from one run"),
        (
            lambda _, code: code[2].outputs.append(new_output("error", ename="E", evalue="")),
            "error",
        ),
        (printing("line\n/home/someone/data"), "machine path"),
        (printing(r"C:\Users\someone"), "machine path"),
        (lambda _, code: [cell.metadata.pop("mystnb", None) for cell in code], "alt text"),
        (linking("03_resizing.ipynb"), "dead link"),
        (linking("03_resize.ipynb#No-such-heading"), "dead link"),
        (linking("../recipes/video.py"), "dead link"),
        (linking("#No-such-heading"), "dead link"),
        (lambda _, code: [c.metadata.update(tags=["nbval-skip"]) for c in code[:4]], "uncompared"),
    ],
)
def test_each_fault_is_found(spoil, fault):
    notebook = lesson("01")
    spoil(notebook, lessons.code_cells(notebook))
    assert any(fault in found for found in faults(notebook, "01_reproduce_the_errors.ipynb"))
