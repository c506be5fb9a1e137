import gzip

import numpy as np
import polars as pl
import pytest

import kinlink as kl

CLEAN = "frame,x,y,name\n0,1.5,-2.25,a\n0,1500.75,4.5,b\n1,2.5,-2.5,a\n1,1501.25,4.75,b\n"
POSITIONS = [[-2.25, 1.5], [4.5, 1500.75], [-2.5, 2.5], [4.75, 1501.25]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="points.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return kl.read_points(tmp_path / name, **options)

    return read


SPELLINGS = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "thousands points": EUROPEAN.replace("150", "1.50"),
    "thousands spaces": EUROPEAN.replace("150", "1\N{NO-BREAK SPACE}50"),
    "thousands commas": CLEAN.replace(",", "\t").replace("150", "1,50"),
    "minus signs": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "capitals": CLEAN.replace("frame,x,y", "FRAME,X,Y"),
    "accents": CLEAN.replace("frame,x,y", "Fráme,x (µm),y (µm)").encode("cp1252"),
    "title": "Run 7, day 2\n\n" + CLEAN,
    "units": CLEAN.replace("name\n", "name\n,(um),(um),\n"),
    "empty rows": CLEAN.replace("b\n", "b\n\n,,,\n"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "quoted twice": CLEAN.replace("frame,x,y,name", '"""frame"",""x"",""y"",""name"""'),
    "spaces within tabs": "name\tframe\tx\ty\tMean grey\n"
    + "".join(f"cell 7\t{line[:-2].replace(',', chr(9))}\t9\n" for line in CLEAN.split()[1:]),
    "quoted words within spaces": CLEAN.replace(",", " ").replace(" a\n", ' "cell 7"\n'),
    "comment that names x and y": "# x, y, frame, name\n# of day 2\n" + CLEAN,
    "comments among the rows": CLEAN.replace(
        "b\n", 'b\n# the 5" dish, moved, by, hand, twice\n#1,9.5,9.5,c\n'
    ),
    "comments below the header": CLEAN.replace("name\n", "name\n" + "% a remark\n" * 5),
    "comments within spaces": "# made by hand\n# " + CLEAN.replace(",", " ") + "# the end\n",
    "marked header": "#" + CLEAN,
    "footer": CLEAN + "\nExported on day 2, by hand, from the old, blue, computer\nVoxel size: 0.1",
    "padded footer": CLEAN + ",,,\nExported by hand,,,\n",
    "footer after a NUL": CLEAN + "\0\r\r\nSizeX : 3200\r\r\n1,2,3\n",
    "totals": CLEAN + "Total,3006,2.5,\nMean,751.5,0.6,\n",
    "repeated header": CLEAN.replace("b\n1", "b\nframe,x,y,name\n1"),
    "repeated header and decimal commas": EUROPEAN.replace("b\n1", "b\nframe;x;y;name\n1"),
    "a title over each frame": "Frame 0\n" + CLEAN.replace("b\n1", "b\n\nFrame 1\nframe,x,y,name\n1"),
    "a last name like a summary's": CLEAN[:-2] + "max\n",
    "lines of spaces": CLEAN.replace("b\n", "b\n  \t \n") + "   ",
    "no last line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_points_of_the_clean_file(read, spelling):
    points = read(SPELLINGS[spelling])
    assert points.positions.tolist() == POSITIONS
    assert points.frames.tolist() == [0, 0, 1, 1]


def test_gzip_is_unpacked(read):
    assert read(gzip.compress(EUROPEAN.encode()), "points.TXT.gz").positions.tolist() == POSITIONS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["é", "µm", "€ ±°", "Größe…", "\N{MINUS SIGN}", "细胞", "ЖЖ→Δ"])
def test_text_keeps_its_letters(read, encoding, text):
    text = text.encode(encoding, "replace").decode(encoding)
    assert read(f"frame,x,y,name\n0,1,2,{text}\n".encode(encoding)).table["name"].to_list() == [text]


def test_a_table_without_a_header_needs_its_columns_named(read):
    with pytest.raises(kl.MissingColumn, match="--column-names"):
        read("0 1.5 2.5\n1 3.5 4.5\n")
    points = read("0 1.5 2.5\n1 3.5 4.5\n", column_names=["frame", "x", "y"])
    assert points.positions.tolist() == [[2.5, 1.5], [4.5, 3.5]]


def test_the_summary_rows_of_imagej_are_no_points(read):
    summary = "".join(f"{row},{name},5,5,1.5\n" for row, name in enumerate(["Mean", "SD", "Min", "Max"], 3))
    points = read(" ,Label,X,Y,Slice\n1,a,1,2,1\n2,a,3,4,2\n" + summary)
    assert points.frames.tolist() == [1, 2]


@pytest.mark.parametrize("n_rows", [3, 60_000])
@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [("12", "007", "007"), ("12", "1.5", 1.5), ("12", "none", "none"), ("1.5", "x", "x"), ("", "5", 5)],
)
def test_a_late_cell_decides_the_type_of_its_column(read, n_rows, usual, last, expected):
    text = "frame,x,y,tag\n" + f"1,100.125,200.125,{usual}\n" * n_rows + f"2,1.5,2.5,{last}\n"
    assert read(text).table["tag"][-1] == expected


def test_a_late_thousands_point_is_no_decimal_point(read):
    assert read("frame;x;y\n" + "1;100,125;200,125\n" * 70_000 + "2;1.500;2,5\n").positions[-1, 1] == 1500


def test_ids_too_long_for_a_float_stay_exact(read):
    assert read(f"frame,x,y,id\n0,1,2,{2**60 + 1}\n1,1,2,\n").table["id"].to_list() == [2**60 + 1, None]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a.csv", "is empty"),
        (CLEAN + "y,x,frame,name\n1,2,3,c\n", "a.csv", "Row 4 .*not a plain number"),
        (CLEAN + "2,,,lost\n", "a.csv", "Row 4 .*nan for y"),
        (CLEAN + "NA,NA,NA,c\n", "a.csv", "Row 4"),
        ("name,frame,x,y\na,0,1,2\nb,1,1,2\ncell 7,2", "a.csv", "cut short"),
        (b"\n\n", "a.csv", "No table"),
        (CLEAN[:-9], "a.csv", "cut short"),
        (gzip.compress(CLEAN.encode())[:-12], "a.csv.gz", "cannot be read"),
        (CLEAN, "a.csv.gz", "cannot be read"),
        (b"PK\x03\x04\x00\x00", "a.csv", "not text"),
        (CLEAN.replace(",2.5,", ",about 2,"), "a.csv", "Row 2 .*'about 2'"),
        (CLEAN.replace(",2.5,", ",,"), "a.csv", "Row 2 .*nan for x"),
        (CLEAN.replace(".", ","), "a.csv", "commas both"),
        ("x,y," * 15_000 + "\n", "a.csv", "limit of 20,000 columns"),
        (CLEAN, "a.parquet", "cannot be read as Parquet"),
        (CLEAN, "a.xlsx", "cannot be read as an Excel"),
        (CLEAN, "a.npy", "cannot be read as a NumPy"),
        (CLEAN * 9, "a.mat", "cannot be read as a MATLAB"),
        (CLEAN, "a.docx", "format of .* is not known"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_gets_one_line_with_the_cause(read, content, name, cause):
    with pytest.raises(kl.KinlinkError, match=cause) as refusal:
        read(content, name)
    assert "\n" not in str(refusal.value)


def test_a_file_that_unpacks_without_end_is_refused(read):
    with pytest.raises(kl.InvalidInput, match="200 times its size"):
        read(gzip.compress(b"0" * (1 << 24)) * 500, "points.csv.gz")


def test_a_name_with_brackets_is_no_pattern(read, tmp_path):
    assert len(read(CLEAN, "a[1]*.csv")) == 4
    pl.read_csv(CLEAN.encode()).write_parquet(tmp_path / "a[1].parquet")
    assert np.array_equal(kl.read_points(tmp_path / "a[1].parquet").positions, POSITIONS)


@pytest.mark.parametrize("encoding", ["shift_jis", "utf-16-le", "utf-32", "cp1251"])
def test_any_encoding_can_be_named(read, encoding):
    points = read("frame,x,y,name\n0,1,2,Жук\n".encode(encoding), encoding=encoding)
    assert points.table["name"].to_list() == ["Жук"]


def test_an_unknown_encoding_is_refused(read):
    with pytest.raises(kl.InvalidOption, match="encoding is 'zlib'"):
        read(CLEAN, encoding="zlib")


@pytest.mark.parametrize("names", [["#1", "#2"], ["a", "#2"], ["#1", "b"], ['"a\n# b"', "c"]])
def test_a_name_that_begins_like_a_comment_is_none(read, names):
    points = read("name,frame,x,y\n" + "".join(f"{name},0,1,2\n" for name in names))
    assert points.table["name"].to_list() == [name.strip('"') for name in names]
