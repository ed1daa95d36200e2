"""Lesson 6 finds its table in a CSV file, whatever lies around it."""

from importlib import import_module
from pathlib import Path

import pytest

LESSON = "06_two_moons.py"
HEADER, ROWS = "length|mass|kind", ["1.5|2|cat", "3|-4|dog", "5|6|cat", "7|8.25|dog", "9|1|cat"]


def rearranged(form):
    return [form.format(*line.split("|")) for line in (HEADER, *ROWS)]


# Each file's lines, and the numbers of those that are left out.
FILES = {
    "a padded title": (["Survey 2024||", "||", HEADER, *ROWS], [1]),
    "a bare title": (["Survey of pets, 2024; final", HEADER, *ROWS], [1]),
    "a title of three cells": (["Survey|Site A|March", HEADER, *ROWS], [1]),
    "a title with numbers": (["Survey|2024|3", HEADER, *ROWS], [1]),
    "comments": (["# a|b|c", HEADER, "# d|e|f", *ROWS[:2], "# 1|2|cat", *ROWS[2:]], [1, 3, 6]),
    "a header in a comment": ([f"# {HEADER}", *ROWS], []),
    "Excel's hint": (["sep=|", HEADER, *ROWS], [1]),
    "units": ([HEADER, "cm|kg|", *ROWS], [2]),
    "units in brackets": ([HEADER, "(cm)|[kg]|-", *ROWS], [2]),
    "a footer": ([HEADER, *ROWS, "", "Source: Smith, 2024, p. 5"], [8]),
    "a total": ([HEADER, *ROWS, "Total|13.25|"], [7]),
    "a table in column B": (["|Pets", *rearranged("|{}|{}|{}")], [1]),
    "an empty column": (rearranged("{}||{}|{}"), []),
    "the class first": (rearranged("{2}|{0}|{1}"), []),
    "a blank row among the points": ([HEADER, *ROWS[:2], "", "||", *ROWS[2:]], []),
    "a remark among the points": ([HEADER, *ROWS[:2], "Second day", *ROWS[2:]], [4]),
    "two files joined": ([HEADER, ROWS[0], HEADER, *ROWS[1:]], [3]),
}


def read(lines, separator=",", **options):
    Path("points.csv").write_text("\n".join(lines).replace("|", separator))
    return import_module("points").read_csv("points.csv", **options)


def assert_is_the_clean_table(points):
    assert points.xy.tolist() == [[1.5, 2], [3, -4], [5, 6], [7, 8.25], [9, 1]]
    assert (points.classes, points.labels) == (["cat", "dog"], [0, 1, 0, 1, 0])


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("name", FILES)
def test_the_table_is_found(examples, name, separator):
    lines, left_out = FILES[name]
    points = read(lines, separator)
    assert_is_the_clean_table(points)
    assert (points.axes, list(points.left_out)) == (("length", "mass"), left_out)


def test_a_title_is_no_header(examples):
    points = read(["Survey 2024", *ROWS])
    assert_is_the_clean_table(points)
    assert (points.axes, list(points.left_out)) == (("x", "y"), [1])


def test_numbered_classes_in_the_first_column(examples):
    points = read(["label|x|y", "0|1.5|2", "1|3|4", "0|5|6"])
    assert (points.xy.tolist(), points.labels) == ([[1.5, 2], [3, 4], [5, 6]], [0, 1, 0])


@pytest.mark.parametrize("bad", ["3|?|dog", "?|?|dog", "3|4", "3", "3|5|4|dog", "3||bird"])
@pytest.mark.parametrize("place", [0, 2, 5])
def test_a_damaged_point_is_an_error_wherever_it_is(examples, bad, place):
    with pytest.raises(ValueError, match=rf"line {place + 2}\b"):
        read([HEADER, *ROWS[:place], bad, *ROWS[place:]])


def test_the_lesson_lists_what_it_left_out(run):
    Path("points.csv").write_text("\n".join(["Pets||", HEADER, *ROWS, "End"]).replace("|", ";"))
    notes = run(LESSON, "--csv", "points.csv", "--steps", 1).notes.splitlines()
    assert notes[:2] == ["left out line 1: ['Pets']", "left out line 8: ['End']"]


@pytest.mark.parametrize("columns", [("length", "mass", "kind"), (2, 3, 4)])
def test_further_columns_are_listed_to_choose_from(run, refusal, columns):
    rows = [f"{i}|{row}|" for i, row in enumerate(ROWS)]
    rows[1] += '"shy,\nand old"'
    text = "\n".join(["Pets|of|2024", f"ID|{HEADER}|remarks", *rows]).replace("|", ",")
    Path("points.csv").write_text(text)
    listed = "1 'ID', 2 'length', 3 'mass', 4 'kind', 5 'remarks'"
    for wrong in [], ["--columns", "length", "weight", "kind"]:
        error = refusal(LESSON, "--csv", "points.csv", *wrong)
        assert "--columns" in error and listed in error
    points = run(LESSON, "--csv", "points.csv", "--steps", 1, "--columns", *columns)
    assert_is_the_clean_table(points.variables["points"])
    assert points.variables["points"].axes == ("length", "mass")


def test_another_encoding_can_be_given(run, refusal):
    Path("points.csv").write_text("x;y;c\n1;2;Město\n3;4;Ves", "cp1250")
    assert "can't decode" in refusal(LESSON, "--csv", "points.csv", "--encoding", "utf-8")
    assert "unknown encoding" in refusal(LESSON, "--csv", "points.csv", "--encoding", "czech")
    notes = run(LESSON, "--csv", "points.csv", "--steps", 1).notes
    assert "read as cp1252: if letters look wrong, give --encoding" in notes
    lesson = run(LESSON, "--csv", "points.csv", "--steps", 1, "--encoding", "cp1250")
    assert lesson.variables["points"].classes == ["Město", "Ves"]
