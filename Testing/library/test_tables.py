import openpyxl
import pandas as pd
import pytest

from esophagus_suite.errors import InputError
from esophagus_suite.files.tables import numbers, read_table, write_table

CLEAN = "case,observer,dice\n007,Müller,0.85\nb,Núñez,\n"
EXPECTED = {"case": ["007", "b"], "observer": ["Müller", "Núñez"]}


def read(tmp_path, content, *required):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, *(required or ["case"]))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "Scores, by case\n\n" + CLEAN + ",,\n",
        "sep=;\nCase;Observer;Dice;;\n007;Müller;0,85;;\n;;;;\nb;Núñez;n/a;;\n",
        '"Our" scores\n"a\nnote";case;observer;dice\n"x;\ny";007;"Müller" ;0,85\n;b;"Núñez"',
        ' Case , OBSERVER, dice\n007, "Müller", 85 %\ncase,observer,dice\nb ,Núñez\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    table = read(tmp_path, content, ("id", "case"), "dice")
    assert table[["case", "observer"]].to_dict("list") == EXPECTED
    assert list(numbers(table["dice"], tmp_path).fillna(-1)) == [0.85, -1]


def test_a_workbook_gives_the_one_sheet_that_has_the_columns(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "cases.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["Our cases"], [], [None, "Case", "Dice (%)"], [None, 12, 85.5]]:
        sheet.append(row)
    book.save(path)
    assert read_table(path, "case").to_dict("index") == {4: {"case": "12", "dice_percent": "85.5"}}
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="2 sheets"):
        read_table(path, "case")
    path.write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="not an Excel workbook"):
        read_table(path, "case")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row that names"),
        ("name,dice\na,1\n", "no row that names"),
        ("case,dice\na,0,85\n", "line 2: more cells"),
        ('case,sex,by\na1,",Li\nb2,M,"Roy, A"\nc3,F', "line 2: a quote is not closed"),
        ('Title\ncase,dice\na,1\nb,"1\nc,1\n', "line 4: a quote is not closed"),
        ("case,dice,Dice\na,1,1\n", "two columns called dice"),
        ("case,dice\n\na,high\n", "line 3: dice 'high' is not a number"),
    ],
)
def test_what_cannot_be_told_is_refused_with_its_line(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        numbers(read(tmp_path, content)["dice"], tmp_path)


def test_text_is_no_formula_in_a_spreadsheet_and_reads_back_as_itself(tmp_path):
    names, path = ["=1+1 <b>", "'=kept", "@x", "plain"], tmp_path / "out.csv"
    write_table(pd.DataFrame({"case": names, "z_mm": -1.5}), path)
    assert path.read_text("utf-8-sig").splitlines()[1] == "'=1+1 <b>,-1.5"
    assert list(read_table(path, "case")["case"]) == names
