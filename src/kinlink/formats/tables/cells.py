"""Text cells: which columns of them are numbers, and how text is kept from becoming a spreadsheet formula."""

import polars as pl

from kinlink.core.tables import MISSING_MARKS

_CODE = r"^[-+]?(0\d+|\d{16,})$"  # 007, or more digits than a float holds
_LABEL = r"^\s*[a-zA-Z]\w*[\d_]"
_COMMA_NUMBER = r"^[-+]?(\d*|\d{1,3}([.\s]\d{3})+),\d+([eE][-+]?\d+)?$"
_POINT_NUMBER = r"^[-+]?\d*\.\d+([eE][-+]?\d+)?$"
_MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_FORMULA = r"^'*([=@\t\r]|[-+].*[^-+\d.,eE])"


def has_decimal_commas(table: pl.DataFrame, usual: bool = False) -> bool:
    """Return whether commas in the text columns are decimal marks, and do not set off thousands.

    One cell such as 0,5 settles it. If all are like 1,234, they are decimal marks only in a table without
    decimal points, and only if they are ``usual`` in this kind of file or fill their columns.
    """
    cells = [column for column in table if column.dtype == pl.String]
    if not cells or not pl.concat(cells).str.contains(",", literal=True).any():
        return False
    texts = [column.drop_nulls().str.strip_chars() for column in cells]
    marked = [(text, commas) for text in texts if (commas := text.str.contains(_COMMA_NUMBER)).any()]
    if any((commas & ~text.str.contains(_MAYBE_THOUSANDS)).any() for text, commas in marked):
        return True
    if not marked or any(text.str.contains(_POINT_NUMBER).any() for text in texts):
        return False
    return usual or all(commas.all() for _, commas in marked)


def with_numbers(table: pl.DataFrame, decimal_comma: bool) -> pl.DataFrame:
    """Return the table with each text column as numbers, if that changes the meaning of none of its cells."""
    return table.with_columns(_typed(column, decimal_comma) for column in table if column.dtype == pl.String)


def _typed(column: pl.Series, decimal_comma: bool) -> pl.Series:
    if column.head(100).str.contains(_LABEL).any():
        return column  # without trying it to its end
    whole = column.cast(pl.Int64, strict=False)
    if whole.null_count() == column.null_count():
        padded = column.str.starts_with("0") & (column.str.len_bytes() > 1)
        return column if padded.any() else whole
    if column.head(1).is_in(["true", "false"]).all() and column.is_in(["true", "false"]).all():
        return column == "true"
    text = column.str.strip_chars().replace("", None)
    if text.null_count() > column.null_count() or (text != column).any():
        return column if (typed := _typed(text, decimal_comma)).dtype == pl.String else typed
    numbers = _plain(text, decimal_comma).cast(pl.Float64, strict=False)
    words = text.filter(numbers.is_null()).drop_nulls()
    # Among whole numbers, which may be ids, a word such as None is kept as it is.
    gaps_only = words.is_empty() or (
        words.str.to_lowercase().is_in(MISSING_MARKS).all() and (numbers % 1 > 0).any()
    )
    return numbers if gaps_only and not text.str.contains(_CODE).any() else column


def _plain(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """Return numbers with a decimal point, a plain minus, and no mark that can only set off thousands."""
    mark, other = (",", ".") if decimal_comma else (".", ",")
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{other}\s']\d{{3}})+([{mark}]\d+)?$")
    if grouped.any() and (grouped | ~text.str.contains(other, literal=True)).all():
        beside_fractions = text.str.contains(mark, literal=True).any()
        if beside_fractions or (decimal_comma and not grouped.all()):
            text = text.str.replace_all(rf"[{other}\s']", "")
    return text.str.replace(",", ".", literal=True) if decimal_comma else text


def guard_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each cell and name that a spreadsheet would run as a formula."""
    return _change_formulas(table, pl.lit("'") + pl.first())


def unguard_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Undo :func:`guard_formulas`."""
    return _change_formulas(table, pl.first().str.strip_prefix("'"))


def _change_formulas(table: pl.DataFrame, change: pl.Expr) -> pl.DataFrame:
    def changed(text: pl.Series) -> pl.Series:
        if str(text.min()) >= "A":  # every sign of a formula sorts before the letters
            return text
        risky = text.str.contains(f"(?s){_FORMULA}")
        return (
            text.to_frame().select(change).to_series().zip_with(risky, text).alias(text.name)
            if risky.any()
            else text
        )

    table = table.with_columns(changed(column) for column in table if column.dtype == pl.String)
    return table.rename(
        dict(zip(table.columns, changed(pl.Series(table.columns, dtype=pl.String)), strict=True))
    )
