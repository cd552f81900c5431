"""Labels read from CSV files, workbooks and other tables."""

import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gfdl import UserError, load_collection
from tests.factories import make_noise_photo, write_directory

PATHS = ["w/a.jpg", "w/sub/b.jpg"]
EXPECTED_LABELS = [["w/a.jpg", "mûr", "pêche"], ["w/sub/b.jpg", "séché", "pêche"]]
CANONICAL_CSV = "file,state,object\na.jpg,mûr,pêche\nsub/b.jpg,séché,pêche\n"
NUMBERED_PATHS = [f"00{index}.jpg" for index in range(4)]
NUMBERED_STATES = "xxyy"
NUMBERED_ROWS = list(zip(NUMBERED_PATHS, NUMBERED_STATES, strict=True))


@pytest.fixture
def load_with_table(tmp_path):
    """A function that writes photos and a label table to `tmp_path`, and loads them."""

    def write_and_load(table, table_path="w/labels.csv", paths=PATHS, extra_files=None, **options):
        files = {path: make_noise_photo(path) for path in paths}
        files[table_path] = table.encode() if isinstance(table, str) else table
        files |= extra_files or {}
        return load_collection(write_directory(tmp_path, files), **options)

    return write_and_load


def get_labels(photos):
    """Return the path, state and object of each of `photos`."""
    return photos.table[["path", "state", "object"]].to_numpy().tolist()


def encode_workbook(workbook):
    """Return `workbook` as the bytes of an .xlsx file."""
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def make_xlsx(**rows_by_sheet):
    """Return an .xlsx file of `rows_by_sheet`. "draft" is hidden; "merged" merges B2 and B3."""
    workbook = openpyxl.Workbook()
    for title, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "draft" else "visible"
        for row in [("file", "state"), *rows]:
            sheet.append(row)
        if title == "merged":
            sheet.merge_cells("B2:B3")
    return encode_workbook(workbook)


def make_ods(rows):
    """Return a minimal .ods file with `rows` in one sheet."""
    cell_xml = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(
        f"<table:table-row>{''.join(map(cell_xml.format, row))}</table:table-row>" for row in rows
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<r><table:table table:name="S">{body}</table:table></r>')
    return buffer.getvalue()


def make_text_table(header, row_template):
    """Return any `header`, then `row_template` formatted for each of NUMBERED_ROWS.

    The template's fields are `stem`, `state`, and the one-hot indicators `x` and `y`.
    """
    lines = [header] if header else []
    for path, state in NUMBERED_ROWS:
        stem = path.removesuffix(".jpg")
        indicators = {name: int(state == name) for name in "xy"}
        lines.append(row_template.format(stem=stem, state=state, **indicators))
    return "\n".join(lines)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CANONICAL_CSV,
        CANONICAL_CSV.replace(",", ";").replace("\n", "\r\n"),
        CANONICAL_CSV.replace(",", "\t"),
        CANONICAL_CSV.replace(",", " , "),
        "My peaches, 2026\n\n" + CANONICAL_CSV.replace("\n", "\n,,\n"),
        "Photo,list\n" + CANONICAL_CSV,
        CANONICAL_CSV.replace("file,state", "File Name,STATE").replace(
            "sub/b.jpg", ".\\sub\\B.JPG"
        ),
        CANONICAL_CSV.replace("sub/", ""),
        CANONICAL_CSV.replace("file,state", "image_id,label").replace(".jpg", ""),
        CANONICAL_CSV.replace("sub/", "C:\\Users\\me\\peaches\\sub\\"),
    ],
)
def test_labels_are_invariant_to_csv_dialect_and_encoding(load_with_table, text, encoding):
    photos = load_with_table(text.encode(encoding))
    assert get_labels(photos) == EXPECTED_LABELS
    assert photos.skipped.empty


@pytest.mark.parametrize(
    "table_path", ["w/labels.tsv", "w/metadata.csv", "w/My Peaches.CSV", "labels.csv"]
)
def test_labels_are_invariant_to_the_table_path(load_with_table, table_path):
    photos = load_with_table(CANONICAL_CSV.replace("file,", "file_name,"), table_path)
    assert get_labels(photos) == EXPECTED_LABELS


def test_workbook_is_read_from_the_sheet_that_has_labels(load_with_table):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet()
    for row in (["Peaches"], [], [None, "file", "state", "shot", "grams"]):
        sheet.append(row)
    sheet.append([None, "a.jpg", 2.0, datetime.date(2026, 5, 1), 0.1 + 0.2])
    sheet.append([None, "sub\\b.jpg", 10, None, 4])
    photos = load_with_table(encode_workbook(workbook), "w/labels.xlsx")
    assert photos.states == ["2", "10"]
    assert photos.table.shot[0] == "2026-05-01"
    assert list(photos.table.grams) == [0.3, 4]


def test_per_split_metadata_files_are_merged(load_with_table):
    template = b"file_name,label\n1.jpg,%s\n"
    photos = load_with_table(
        template % b"raw",
        "train/metadata.csv",
        ["train/1.jpg", "test/1.jpg"],
        extra_files={"test/metadata.csv": template % b"ripe"},
    )
    assert photos.table[["split", "state"]].to_numpy().tolist() == [
        ["test", "ripe"],
        ["train", "raw"],
    ]


def test_metadata_without_states_adds_columns_to_directory_labels(load_with_table):
    text = "file_name,text\nraw/1.jpg,Hard\n"
    photos = load_with_table(text, "metadata.csv", ["raw/1.jpg", "ripe/1.jpg"])
    assert photos.states == ["raw", "ripe"]
    assert photos.table.text[0] == "Hard"


def test_table_covering_few_photos_does_not_override_directories(load_with_table):
    text = "path,state\na/1.jpg,x\n"
    photos = load_with_table(text, "sorted.csv", ["a/1.jpg", "a/2.jpg", "b/1.jpg"])
    assert photos.states == ["a", "b"]
    assert list(photos.skipped.path) == ["sorted.csv"]


def test_extra_columns_are_retained_and_numeric_only_if_unambiguous(load_with_table):
    text = "file;state;Brix;code;big;digest\na.jpg;x;1,5;007;1,234;a\nb.jpg;y;1.200;8;2,000;b\n"
    assert load_with_table(text).table.iloc[:, 4:].to_dict("list") == {
        "Brix": [1.5, 1200],
        "code": ["007", "8"],
        "big": ["1,234", "2,000"],
        "digest (2)": ["a", "b"],
    }


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('ab,;"|\t é', min_size=1).filter(str.strip), st.sampled_from(",;\t"))
def test_state_names_round_trip_through_csv_quoting(load_with_table, state, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([["file", "state"], ["a.jpg", state]])
    assert load_with_table(buffer.getvalue()).states == [" ".join(state.split())]


@pytest.mark.parametrize(
    ("state", "encoding"),
    [("Nië Näsö-Noçsîmö", "utf-8"), ("спелый плод", "cp1251"), ("完熟トマト", "cp932")],
)
def test_non_ascii_state_names_are_preserved(load_with_table, state, encoding):
    table = f"file,state\na.jpg,{state}\n".encode(encoding)
    assert load_with_table(table).states == [state]


def test_unmatched_rows_and_photos_are_reported(load_with_table):
    text = "file,state\nc.jpg,ripe\na.jpg,\nd.jpg,raw\n"
    photos = load_with_table(text, paths=[*PATHS, "w/d.jpg"])
    assert dict(photos.skipped.to_numpy()) == {
        "c.jpg": "Line 2 of labels.csv names no file that is there.",
        "w/a.jpg": "Line 3 of labels.csv gives it no state.",
        "w/sub/b.jpg": "It has no row in labels.csv.",
    }


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("who,what\na.jpg,ripe", "could be"),
        ("file,state\nx/a.jpg,ripe\nx/a.jpg,raw", "Line 3 .* differently from Line 2"),
        ("file,state\na.jpg,ripe", "Line 2 .* could be w/x/a.jpg or w/y/a.jpg"),
        ("file,state\nz.jpg,ripe", "names none of the photos"),
        ("PK\3\4 cut off", "readable zip"),
        ("who,what\nme,ripe", "has: who, what"),
        ("file,note,state\nx/a.jpg,big, red,ripe", "Line 2 .* has 4 cells"),
        ('file,state\nx/a.jpg,"ripe\ny/a.jpg,raw', "Line 2 .* opens a quote"),
    ],
)
def test_invalid_table_raises_an_error_with_the_cause(load_with_table, text, expected_message):
    with pytest.raises(UserError, match=expected_message):
        load_with_table(text, paths=["w/x/a.jpg", "w/y/a.jpg"])


@pytest.mark.parametrize(
    ("table_path", "table"),
    [
        ("train_labels.csv", make_text_table("id,label", "{stem},{state}")),
        ("_classes.csv", make_text_table("filename, x, y", "{stem}.jpg, {x}, {y}")),
        ("labels.csv", make_text_table("Datei,Reifegrad", "{stem}.jpg,{state}")),
        ("labels.csv", make_text_table("", "{stem}.jpg,{state}")),
        ("train.txt", make_text_table("", "{stem}.jpg {state}")),
        (
            "metadata.jsonl",
            make_text_table("", '{{"file_name": "{stem}.jpg", "label": "{state}"}}'),
        ),
        ("labels.csv", make_text_table("file,category,stage", "{stem},fruit,{state}")),
        (
            "labels.xlsx",
            make_xlsx(draft=[(path, "z") for path in NUMBERED_PATHS], final=NUMBERED_ROWS),
        ),
        ("labels.xlsx", make_xlsx(monday=NUMBERED_ROWS[:2], tuesday=NUMBERED_ROWS[2:])),
        ("labels.xlsx", make_xlsx(merged=[(0, "x"), (1, None), (2, "y"), (3, "y")])),
        ("labels.ods", make_ods([("file", "state"), *NUMBERED_ROWS])),
    ],
    ids=range(11),
)
def test_public_dataset_table_formats_yield_identical_labels(load_with_table, table_path, table):
    sidecar_files = {"000.xml": b"<sidecar/>"}
    photos = load_with_table(table, table_path, NUMBERED_PATHS, extra_files=sidecar_files)
    assert "".join(photos.table.state) == NUMBERED_STATES


def test_missing_values_are_unlabeled_and_equal_numbers_are_one_state(load_with_table):
    text = "file,state\n000,1\n001,1.0\n002,NA\n003,#N/A"
    photos = load_with_table(text, "labels.csv", NUMBERED_PATHS)
    assert photos.states == ["1"]
    assert list(photos.skipped.path) == NUMBERED_PATHS[2:]


def test_conflicting_sheets_raise_unless_one_is_selected(load_with_table):
    table = make_xlsx(first=NUMBERED_ROWS, second=[(path, "z") for path in NUMBERED_PATHS])
    with pytest.raises(UserError, match="sheet='second'"):
        load_with_table(table, "labels.xlsx", NUMBERED_PATHS)
    assert load_with_table(table, "labels.xlsx", NUMBERED_PATHS, sheet="second").states == ["z"]


@pytest.mark.parametrize(
    ("state", "encoding"), [("dojrzały", "cp1250"), ("ώριμο", "cp1253"), ("익은", "cp949")]
)
def test_assumed_encoding_is_reported_and_can_be_overridden(load_with_table, state, encoding):
    table = f"file,state\na.jpg,{state}\n".encode(encoding)
    assert "not Unicode, and was read as" in load_with_table(table).reading
    assert load_with_table(table, encoding=encoding).states == [state]
