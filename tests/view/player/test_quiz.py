"""The quiz on h = a*b; h*h + h, whose nine answers are known."""

import pytest

import autograd as ag

ANSWERS = [6, 36, 42, 1, 1, 6, 6, 39, 26]


@pytest.fixture
def tab(visit, walk):
    tab = visit(walk.html)
    tab.press("End", "q")
    return tab


def test_it_starts_at_the_first_question_scores_and_can_be_retaken(tab):
    assert tab.position == 3 and tab.text("#status").startswith("Question 1 of 9")
    for typed, verdict in [("what", "Type a number"), ("-6", "sign"), ("12/2", "Correct (0 of 1")]:
        assert tab.texts("#nodes .data")[2] == "?"
        tab.press(*typed, "Enter")
        assert verdict in tab.text("#verdict")
    for answer in ANSWERS[1:]:
        tab.press("End", *str(answer), "Enter")
    assert tab.text("#status") == "Finished. Score: 8 of 9 at the first try."
    tab.click("#retake")
    assert tab.position == 3 and tab.text("#status").startswith("Question 1 of 9")


def test_next_and_page_down_check_what_was_typed(tab):
    tab.press("6", "PageDown")
    assert (tab.position, tab.text("#verdict")) == (3, "✓ Correct (1 of 1 at the first try).")
    tab.press("PageDown", "3", "6")
    tab.click("#next")
    assert "Correct (2 of 2" in tab.text("#verdict")
    tab.press("PageDown", "PageDown")
    assert "miss" in tab.text("#verdict") and tab.text("#result") == "42"


def test_typing_answers_wherever_the_focus_is(tab):
    tab.press("6", "Enter", "t", "Enter")
    tab.click("#nodes .node", 2)
    tab.press("3", "6", "Enter")
    assert "Correct (2 of 2" in tab.text("#verdict")
    tab.press("Enter", "s", "t")
    assert tab.each("#answer", "e.value") == ["st"] and "2 of 2" in tab.text("#status")


def test_nothing_gets_past_an_open_question(tab):
    tab.click("#nodes .node", 0)
    for way in "#inspector tbody tr:last-child", "#play", "nav button:last-child":
        tab.click(way)
        assert tab.position == 3
    tab.go(11)
    shown = tab.run("document.body.innerText") + " ".join(tab.texts("#graph text"))
    assert tab.position == 3 and not {"6", "36", "42", "39"} & set(shown.replace(".", " ").split())


def test_it_can_ask_the_backward_pass_alone(tab):
    tab.each("#from", "(e.selectedIndex = 1, e.dispatchEvent(new Event('change')))")
    assert tab.position == 7 and tab.text("#status").startswith("Question 1 of 6")


def test_it_deals_new_numbers_and_marks_by_them(tab):
    tab.click("#deal")
    a, b = tab.numbers("#nodes .input .data")
    assert (a, b) != (2, 3)
    for answer in a * b, (a * b) ** 2:
        tab.press(*str(answer), "Enter", "Enter")
    assert "2 of 2" in tab.text("#status")


def test_a_saturated_sigmoid_shows_the_digits_that_its_answers_need(visit, graph):
    tab = visit(ag.explain(graph("(sigmoid(z)-1)**2", z=10)[0]).html)
    tab.press("q", "1", "Enter", "Enter")
    first, second = map(float, tab.text("#working").removeprefix("= ").split(" − "))
    tab.press(*str(first - second), "Enter")
    assert "Correct (2 of 2" in tab.text("#verdict")
