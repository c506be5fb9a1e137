import gzip
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from graphs import random_tracks
from hypothesis import given, settings
from hypothesis import strategies as st

import kinlink as kl
from kinlink.formats import limits
from kinlink.formats.exchange.xml_read import PLACE, Wanted, read_document

WANTED = {"b": Wanted(text=".*"), "bb": Wanted(text=".*")}

spaces = st.sampled_from([" ", "\n", "\r\n\t "])
gaps = st.sampled_from(["", " ", "\r\n"])
pieces = [
    "x^",
    "1",
    " ",
    "\r\n",
    "\r",
    "\t",
    ">",
    "/>",
    "]]>",
    "é",
    "\x85",
    "&lt;",
    "&#10;",
    "&#xfeff;",
    "&quot;",
    "=",
]
asides = st.sampled_from(
    [
        "<!-- <b k='no'/> -->",
        "<!---->",
        "<![CDATA[<b k='no'/> ]] ]]]>",
        "<?p <b k='no'/> ? ?>",
        "a > b &amp; é",
        "\n",
    ]
)


@st.composite
def attributes(draw):
    text = ""
    for name in draw(st.lists(st.sampled_from(["k", "kk", "a.b-c_1", "é"]), unique=True)):
        quote, other = draw(st.permutations("'\""))
        value = "".join(draw(st.lists(st.sampled_from([*pieces, other]), max_size=4)))
        text += f"{draw(spaces)}{name}{draw(gaps)}={draw(gaps)}{quote}{value}{quote}"
    return text + draw(gaps)


def elements(children):
    def spell(tag, attributes, content, gap):
        return f"<{tag}{attributes}" + ("/>" if content is None else f">{''.join(content)}</{tag}{gap}>")

    tags = st.sampled_from(["b", "bb", "bbb", "c"])
    return st.builds(spell, tags, attributes(), st.none() | st.lists(children, max_size=3), gaps)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.recursive(asides, elements, max_leaves=8), max_size=4),
    st.sampled_from(["utf-8", "utf-16", "ISO-8859-1"]),
    st.sampled_from([1, 9, 1 << 22]),
)
def test_any_well_formed_file_reads_as_with_the_standard_parser(tmp_path_factory, content, encoding, block):
    path = tmp_path_factory.getbasetemp() / "any.xml"
    path.write_bytes(f"<?xml version='1.0' encoding='{encoding}'?><r>{''.join(content)}</r>".encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BLOCK_BYTES", block)
        root, tables = read_document(path, WANTED)
    rows = sorted((row.pop(PLACE), tag, row) for tag in WANTED for row in tables[tag].iter_rows(named=True))
    lifted = [(tag, {key: value for key, value in row.items() if value is not None}) for _, tag, row in rows]
    expected = [(each.tag, each.attrib) for each in ElementTree.parse(path).iter()]
    assert lifted == [each for each in expected if each[0] in WANTED]
    assert [(each.tag, each.attrib) for each in root.iter()] == [e for e in expected if e[0] not in WANTED]


def test_a_file_cut_anywhere_is_refused_in_one_line(tmp_path):
    for name in ("a.xml", "a.xml.gz"):
        random_tracks(0).save(path := tmp_path / name)
        whole = path.read_bytes().rstrip()
        for size in [*range(0, len(whole), len(whole) // 40), len(whole) - 1]:
            path.write_bytes(whole[:size])
            with pytest.raises(kl.InvalidInput, match=r"\A.*a\.xml.*\Z"):
                kl.load(path)


def spots(*attributes):
    tags = "".join(f"<Spot {each}/>" for each in attributes)
    frame = f"<SpotsInFrame frame='0'>{tags}</SpotsInFrame>"
    return f"<TrackMate><Model><AllSpots>{frame}</AllSpots></Model></TrackMate>"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,y,x\n0,1,2\n", "cannot be read as TrackMate XML"),
        ("\x00\x01\xff", "cannot be read as TrackMate XML"),
        ("<svg/>", "about <svg>"),
        ("<TrackMate/>", "lacks 'Model'"),
        ("<root/>", "no TrackContestISBI2012"),
        ('<?xml version="1.0" encoding="zlib"?><TrackMate/>', "not a text encoding"),
        ('<!DOCTYPE a [<!ENTITY e "1">]>' + spots("ID='&e;'"), "entities are never expanded"),
        (spots(*["ID='0'"] * 99, "ID='&e;'"), "undefined entity"),
        (spots("ID='0' POSITION_X='1,5' POSITION_Y='0'"), "'1,5' for POSITION_X"),
        (spots("ID='0' POSITION_X='1'"), "POSITION_Y"),
        (spots("ID='0' POSITION_X='NaN' POSITION_Y='0'"), "nan for x"),
        (spots(*["ID='0'"] * 99, "ID='0' ID='1'"), "duplicate attribute"),
        (spots(*["ID='0'"] * 99, "ID='0'POSITION_X='1'"), "not well-formed"),
        (spots(*["ID='0' POSITION_X='1' POSITION_Y='0'"] * 2), "Two points have the id 0"),
    ],
)
def test_a_wrong_file_gets_its_cause(tmp_path, text, cause):
    (tmp_path / "a.xml").write_text(text, "latin-1")
    with pytest.raises(kl.InvalidInput, match=cause):
        kl.load(tmp_path / "a.xml")


CAPPED = """
import resource, sys
import kinlink as kl
kl.load(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (3 << 29,) * 2)
for path in sys.argv[2:]:
    try:
        kl.load(path)
    except kl.InvalidInput as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_files_past_a_limit_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    start = b"<TrackMate><Model>"
    cases = {
        "levels of nesting": start + b"<a>" * 1_000_000,
        "neither points nor links": start + b"<a/>" * 1_000_000,
        "in one tag": start + b"<a b='" + b"1" * (40 << 20),
        "tag or comment": start + b"<!--" + b"<a>" * (8 << 20),
        "names of attributes": start + b"".join(b"<Spot a%d='1'/>" % each for each in range(30_000)),
        "nearly all empty": spots(*(f"a{each % 2000}='1'" for each in range(200_000))).encode(),
    }
    paths = [tmp_path / f"{number}.xml" for number in range(len(cases))]
    for path, text in zip(paths, cases.values(), strict=True):
        path.write_bytes(text)
    (packed := tmp_path / "a.xml.gz").write_bytes(gzip.compress(start) + gzip.compress(b" " * 10**7) * 2000)
    random_tracks(0).save(good := tmp_path / "good.xml")
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, good, *paths, packed], capture_output=True, text=True, timeout=120
    )
    assert run.returncode == 0, run.stderr
    for line, limit in zip(run.stdout.splitlines(), [*cases, "200 times its size"], strict=True):
        assert limit in line
