import openpyxl
import pytest

import kinlink as kl

ROWS = [["frame", "x", "y", "name"], [0, 1 / 3, 2.0, "007"], [1, 1e-12, 2.5, "=1+1"]]


def workbook(path, corner=(1, 1), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row, cells in enumerate(rows, corner[0]):
            for column, value in enumerate(cells, corner[1]):
                cell = sheet.cell(row, column, value)
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
    book.save(path / "book.xlsx")
    return path / "book.xlsx"


@pytest.mark.parametrize("corner", [(1, 1), (4, 3)])
@pytest.mark.parametrize("above", [[], [["A title"], []]])
def test_cells_keep_their_values_wherever_the_table_starts(tmp_path, corner, above):
    table = kl.read_points(workbook(tmp_path, corner, notes=[["day", 2]], data=above + ROWS)).table
    assert [table.columns, *map(list, table.rows())] == ROWS
    assert table["frame"].dtype.is_integer()


def test_text_that_looks_like_a_missing_value_stays_text(tmp_path):
    rows = [ROWS[0], [0, 1, 2, "None"], [1, 1, 2, "NA"], [2, 1, 2, "drug"]]
    assert kl.read_points(workbook(tmp_path, data=rows)).table["name"].to_list() == ["None", "NA", "drug"]


def test_imaris_keeps_its_points_on_one_of_many_sheets(tmp_path):
    position = [["Position"], ["Position X", "Position Y", "Position Z", "Unit", "Time"], [1, 2, 3, "µm", 1]]
    points = kl.read_points(workbook(tmp_path, Track=position[:2], Position=[*position, [4, 5, 6, "µm", 2]]))
    assert (points.positions.tolist(), points.unit) == ([[3, 2, 1], [6, 5, 4]], "um")


def test_two_sheets_of_points_need_a_choice(tmp_path):
    path = workbook(tmp_path, one=ROWS, two=ROWS[:2])
    with pytest.raises(kl.InvalidInput, match="--sheet"):
        kl.read_points(path)
    assert len(kl.read_points(path, sheet="two")) == 1


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path, data=ROWS))
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(kl.InvalidInput, match="column XFD and row 1048576"):
        kl.read_points(path)


def test_a_truncated_workbook_is_refused(tmp_path):
    path = workbook(tmp_path, data=ROWS)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(kl.InvalidInput, match="cannot be read"):
        kl.read_points(path)
