import gzip

import numpy as np
import pandas as pd
import pytest

from sparsesweep.files import load_labels, matrices
from sparsesweep.files.matrices import load_matrix, load_vector
from sparsesweep.files.text_tables import parse_table

A = np.array([[0.5, -1.25, 3.0], [2.0, 0.0, -4.5], [0.0, 7.0, 1e-3], [1.0, 0.0, 0.0]])
CSV = "0.5,-1.25,3\n2,0,-4.5\n0,7,1e-3\n1,0,0\n"
SPACED = CSV.replace(",", " ")
OCTAVE = "# Created by Octave 10.3.0\n# name: A\n# type: {}\n# rows: 4\n# columns: 3\n"


def text_file(folder, text, name="a.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def each_row(pattern, text=CSV):
    return "".join(pattern.format(row, i + 1) + "\n" for i, row in enumerate(text.splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "c1,c2,c3\n" + CSV,
        "Na,Mg,Al\nmg/l,mg/l,-\n" + CSV,
        "Sensing matrix 2024,,\n,,\nc1,c2,c3\n" + CSV + "\n,,\n",
        "sep=,\nExported,2021-12-15\nrows,4\n" + CSV,
        "Matrix of run 7\n" + CSV.replace(",", "   "),
        "My matrix\n" + SPACED,
        "# name: Phi\n# type: gaussian\n" + SPACED,
        CSV.replace(",", ";"),
        CSV.replace(",", ";").replace(".", ","),
        SPACED.replace(".", ",").replace("1 0 0", "1,0 0 0"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", ").replace("\n", ",\n"),
        CSV.replace("-1", "−1").replace("1e-3", "1.0D-03"),
        "Größe,Höhe,Länge\n".encode("cp1252") + CSV.encode(),
        each_row('"{}"', CSV.replace(",", '","').replace(".", ",")),
        "Title,,,,\n,,x,y,z\n" + each_row(",,{}"),
        "Title,,,\n,400,410,420\n" + each_row("r{1},{0}"),
        "date,x,y,z\n" + each_row("2024-01-0{1},{0}"),
        ",0,1,2\n" + each_row("{1}7,{0}"),
        "| x | y | z |\n|:--|---|---|\n" + each_row("| {} |", CSV.replace(",", " | ")),
        # R's write.csv, then write.table: as it is, with dec=",", and with sep="\t", quote=FALSE.
        '"","V1","V2","V3"\n' + each_row('"{1}",{0}'),
        '"V1" "V2" "V3"\n' + each_row('"{1}7" {0}', SPACED),
        '"V1" "V2" "V3"\n' + each_row('"{1}" {0}', SPACED.replace(".", ",")),
        "V1\tV2\tV3\n" + each_row("{1}\t{0}", CSV.replace(",", "\t")),
        OCTAVE.format("matrix ") + each_row(" {}", SPACED) + "\n\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    np.testing.assert_array_equal(load_matrix(text_file(tmp_path, text)), A, strict=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no numbers"),
        ("a,b\n", "no row of numbers"),
        ("1,2,3\n4,5\n", "line 2 has 2 values"),
        ("1,,3\n4,5,6\n", "value 2 on line 1 is empty"),
        (",1,2\n3,4,5\n", "value 1 on line 1 is empty"),
        (",x,y,z\na,1.5,,2.5\nb,3,4,5\nc,6,7,8", "value 2 on line 2 is empty"),
        (",x,y\na,,\nb,3,4\n", "value 1 on line 2 is empty"),
        (",x,y\na,?,?\nb,3,4\n", r"value 1 on line 2 is '\?'"),
        ("?,2.5,?\n" + CSV, r"value 1 on line 1 is '\?'"),
        ("x,y,z\n-,-,-\n" + CSV, "'-'.*if line 2 is a heading, put # before it"),
        ("lost,2.5,\n" + CSV, "'lost'"),
        ('x\n""\n1.5\n', "line 2 is empty"),
        ("x\nabout 0.5\n1.5\n", "'about'"),
        ("NA,NA\n4,5\n", "'NA'"),
        ("x,2\n4,5\n", "'x'"),
        ("NA,2,3\n1,5,6\n", "'NA'"),
        ("1_0,2\n4,5\n", "'1_0'"),
        ("1+2i,3+4\n4,5\n", "value 2 on line 1.*not a finite number"),
        ("1,(3)\n4,5\n", r"'\(3\)'"),
        ("1+2i,inf\n4,5\n", "'inf'"),
        ("(1+2j),(nan+0j)\n4,5\n", "nan"),
        ("1,5+2i\n3,25-i\n", "decimal comma, or two columns"),
        ("i\n1+i\n2\n", "lone i"),
        ("i,i\n1,2\n", "lone i"),
        ("i,1\ni,2\n", "lone i"),
        ("i,7,2\n10,0.5,1\n35,2,2.5\n", "lone i"),
        ("#DIV/0!\n4\n", "#DIV/0!"),
        ("a,b,c\n1,2,\n3,4,\n", "column 'c' has no value"),
        (",0,1\n0,0.5,\n1,1.5,\n", "column '1' has no value"),
        ("a,b,c\n,1,2\n,3,4\n", "value 1 on line 2 is empty"),
        (each_row("{},checked"), "only the first column may hold text"),
        ("a,b,c\n" + CSV + "a,b,c\n" + CSV, "value 1 on line 6 is 'a'"),
        ("a,1,2\nb,3,4\nPage 1\n", "line 3|line 1"),
        ("a,1,2\nb,3,4\nTotal,4,6\n", r"line 3 \(Total\) could be a summary"),
        ("1,234;5\n2;3\n", "thousands"),
        ("0,5\n-1,25\n3,0\n", "decimal comma, or two columns"),
        ("Signal\n0,5\n1,5E-03\n", "decimal comma, or two columns"),
        ("0,1,2\n" + CSV, "column numbers or data"),
        ("0\n0.0\n1.5\n0.0\n-2.0", "column numbers or data"),
        ("0,1\n0.5,0.25\n", "column numbers or data"),
        ("0,1,2,3,4\n0,1,1,0,0\n1,0,0,1,0\n", "column numbers or data"),
        ("nm,400,410,420\na,0.5,0.25,1.5\n", "column numbers or data"),
        ("id,a\n1,0.5\n2,0.25\n3,4\n", "row numbers or data"),
        (each_row("{1},{0}"), "row numbers or data"),
        ("V1 V2\n1 0 1\n2 1 0\n3 1 1\n", "row numbers or data"),
        (OCTAVE.format("sparse matrix") + "1 1 0.5\n4 1 1\n", "Octave's text.*-v7"),
        (OCTAVE.format("diagonal matrix") + "5\n1\n1\n", "Octave's text.*-v7"),
        ("# name: T\n# type: matrix\n# ndims: 3\n 1 1 2\n 5\n 7\n", "Octave's text.*-v7"),
        (2 * (OCTAVE.format("matrix") + SPACED), "Octave's text.*-v7"),
        (CSV.encode("utf-16"), "not UTF-8"),
    ],
)
def test_ambiguous_or_damaged_text_names_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        load_matrix(text_file(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,2,3", [[1, 2, 3]]),
        ("1,2,3\n4,5,6.5\n", [[1, 2, 3], [4, 5, 6.5]]),
        ("1 -2i\n3 4\n", [[1, -2j], [3, 4]]),
        ("i,-i\n1,1\n", [[1j, -1j], [1, 1]]),
        ("i,j\n1,2i\n", [[1, 2j]]),
        ("1,5+2,5i\n3\n", [[1.5 + 2.5j], [3]]),
        ("1,-1\n1,1", [[1, -1], [1, 1]]),
        ("a,b\n0,1\n1,0", [[0, 1], [1, 0]]),
        ('Title\n"0,5",1\n"1,5",2\n', [[0.5, 1], [1.5, 2]]),
        ("My matrix\n0 1 1\n1 0 3\n", [[0, 1, 1], [1, 0, 3]]),
        (",400,410,420\na,1.5,0.0,2.0\nb,0.5,-3.0,1.0", [[1.5, 0, 2], [0.5, -3, 1]]),
        ("a,b\nTrue,0.5\nFALSE,2\n", [[1, 0.5], [0, 2]]),
        # What the messages about doubtful labels advise.
        ("0.0,1,2\n0,1,1\n", [[0, 1, 2], [0, 1, 1]]),
        ("#0,1,2\n0,1,1\n", [[0, 1, 1]]),
        ("id,a\n1.0,0.5\n2,0.25\n3,4\n", [[1, 0.5], [2, 0.25], [3, 4]]),
    ],
)
def test_small_tables(text, rows):
    assert parse_table(text).tolist() == rows


@pytest.mark.parametrize(
    "text",
    [
        "0+1i,1.5-2i,3\n-0-1i,1e-03+1i,0+0i\n",  # MATLAB
        "A =\n\n  0.0 + 1.0i   1.5 - 2.0i   3.0 + 0.0i\n  0.0 - 1.0i  1e-3 + 1.0i  0.0 + 0.0i",
        "a,b,c\n1j,(1.5-2j),(3+0j)\n(-0-1j),(0.001+1j),0j\n",  # pandas
        " (0+1j)  (1.5+-2j)  (3+0j)\n (0+-1j)  (1e-3+1j)  (0+0j)\n",  # older NumPy
        "i,1.5-2i,3\n-i,0.001+i,0\n",  # a spreadsheet
        "x;y;z\nj;1,5-2j;3\n-j;1E-03+j;0\n",
        '"","V1","V2","V3"\n"1",0+1i,1.5-2i,3+0i\n"2",0-1i,0.001+1i,0+0i\n',  # R
        "0.0 + 1.0im\t1.5 - 2.0im\t3.0 + 0.0im\n0.0 - 1.0im\t0.001 + 1.0im\t0.0 + 0.0im\n",  # Julia
        "1i 1.5-2i 3\n-1i 0.001+1i 0\n",
        OCTAVE.format("complex matrix") + " (0,1) (1.5,-2) (3,0)\n (-0,-1) (0.001,1) (0,0)\n",
    ],
)
def test_complex_text(tmp_path, text):
    expected = np.array([[1j, 1.5 - 2j, 3], [-1j, 0.001 + 1j, 0]])
    np.testing.assert_array_equal(load_matrix(text_file(tmp_path, text)), expected, strict=True)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("3 3 7", [3, 3, 7]),
        ("group\n3\n3\n7.0\n", [3, 3, 7]),
        (",0\n0,3\n1,3\n2,7\n", [3, 3, 7]),
        ("Sensor groups,\n,\ngroup,\n3,\n3,\n7,\n", [3, 3, 7]),
        ("Sensor groups\ngroup\n(index)\n3\n3\n7\n", [3, 3, 7]),
        ("a, a, e1", ["a", "a", "e1"]),
        ("\ufeffleft arm\r\nleft arm\r\n7\r\n\r\n", ["left arm", "left arm", "7"]),
        ('# genes\n,pathway\n0,"x, y"\n1,"x, y"\n2,z\n', ["x, y", "x, y", "z"]),
    ],
)
def test_labels(tmp_path, text, labels):
    file = text_file(tmp_path, text)
    assert repr(load_labels(file, 3).tolist()) == repr(labels)
    with pytest.raises(ValueError, match="must hold 9 labels"):
        load_labels(file, 9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g1,a\ng2,a\n", "one column"),
        (",x\n0,a\n1,\n", "one column"),
        (b"\xe9a\n\xe8a", "UTF-8"),
        ("group\nNaN\n2\n", "'NaN' for a label"),
        ('"x"\n"left"\nNA\n', "'NA' for a label"),
    ],
)
def test_doubtful_labels(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        load_labels(text_file(tmp_path, text), 2)


def test_vectors(tmp_path):
    for text in ("0,5\n0\n-1,25\n", "x\n0,5\n0\n-1,25\n", '"0,5"\n"0,0"\n"-1,25"\n'):
        assert load_vector(text_file(tmp_path, text)).tolist() == [0.5, 0, -1.25]
    for text in ("x\n0\n1.5\n0\n", "0\n1.5\n0\n", ",0\n0,0.0\n1,1.5\n2,0.0\n", "0 1.5 0"):
        assert load_vector(text_file(tmp_path, text)).tolist() == [0, 1.5, 0]
    with pytest.raises(ValueError, match="one row or one column, but it is 4×3"):
        load_vector(text_file(tmp_path, CSV))


def test_what_pandas_writes_is_read_to_the_last_bit_or_refused():
    rng = np.random.default_rng(0)
    for _ in range(400):
        m, n = rng.integers(3, 9, size=2)
        values = rng.normal(size=(m, n)) * 10.0 ** rng.integers(-9, 3, size=(m, n))
        rows, columns, named_rows, named_columns, gap = rng.random(5) < [0.5, 0.7, 0.5, 0.5, 0.3]
        if gap:
            values[rng.integers(2), rng.integers(n) :] = np.nan
            values[:2, 0] = 0.5  # a line with nothing in it is an empty row
        frame = pd.DataFrame(values)
        frame = frame.add_prefix("r", axis=0) if named_rows else frame
        frame = frame.add_prefix("c", axis=1) if named_columns else frame
        sep, decimal = rng.choice([",.", ";,", "\t.", "\t,", "|."])
        text = frame.to_csv(index=bool(rows), header=bool(columns), sep=sep, decimal=decimal)
        bare_numbers = (rows and not named_rows and not columns) or (
            columns and not named_columns and not rows
        )
        if gap or bare_numbers:
            with pytest.raises(ValueError, match=r"empty|values, but|numbers or data"):
                parse_table(text)
        else:
            np.testing.assert_array_equal(parse_table(text), values, strict=True)


@pytest.mark.parametrize("name", ["a.mat", "a.CSV.gz"])
def test_text_under_other_names(tmp_path, name):
    text = (OCTAVE.format("matrix") + SPACED).encode()
    saved = gzip.compress(text) if name.endswith("gz") else text
    np.testing.assert_array_equal(load_matrix(text_file(tmp_path, saved, name)), A)


def test_text_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "memory_limit", lambda: 16_000)
    long = b"0.5 " * 300
    in_parts = gzip.compress(long) + gzip.compress(b"1\n")  # records only its last part's size
    files = {"a.txt": long, "a.mtx.gz": gzip.compress(long), "b.gz": in_parts, "c": b"1\n" * 40}
    for name, contents in files.items():
        with pytest.raises(ValueError, match="limit for text is 1,000 bytes, unpacked, in 31 l"):
            load_matrix(text_file(tmp_path, contents, name))
