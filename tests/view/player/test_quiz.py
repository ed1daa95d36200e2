"""The quiz: on h = a*b; h*h + h, whose nine answers are known, and then on any graph."""

import json
import random

import pytest

import autograd as ag
import nn

ANSWERS = [6, 36, 42, 1, 1, 6, 6, 39, 26]


@pytest.fixture
def tab(visit, walk):
    tab = visit(walk.html)
    tab.press("End", "q")
    return tab


def test_it_starts_at_the_first_question_scores_and_can_be_retaken(visit_each, walk):
    tab = visit_each(walk.html)
    tab.press("End", "q")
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


def test_it_can_ask_the_backward_pass_alone_and_q_leaves_it(tab):
    tab.each("#from", "(e.selectedIndex = 1, e.dispatchEvent(new Event('change')))")
    assert tab.position == 7 and tab.text("#status").startswith("Question 1 of 6")
    tab.press("q")
    assert not tab.is_visible("#score") and tab.text("#result") == "1"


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


def test_an_answer_that_was_wrong_for_another_question_is_marked_afresh(tab):
    tab.press("6", "Enter", "Enter", "6", "Enter")
    tab.click("#retake")
    tab.press("6", "PageDown")
    assert "Correct (1 of 1" in tab.text("#verdict")


# What each question shows. Then, given some answers to each, whether they are marked right.
SCREENS = """(() => {
  if (!document.body.matches(".quizzing")) byId("quiz").click();
  byId("retake").click();
  const screens = [];
  while (!byId("status").value.startsWith("Finished")) {
    if (!byId("question").hidden) {
      screens.push(["symbols", "working", "givens"].map((id) => byId(id).textContent));
    }
    byId("next").click();
  }
  return screens;
})()"""
MARKS = """(() => {
  byId("retake").click();
  return %s.map((answers) => {
    while (byId("question").hidden) byId("next").click();
    const marks = answers.map((typed) => {
      if (byId("question").hidden) return null;
      byId("answer").value = typed;
      byId("check").click();
      return byId("verdict").textContent.startsWith("✓");
    });
    if (!byId("question").hidden) byId("reveal").click();
    return marks;
  });
})()"""


def marks(tab, answers):
    return tab.sweep(MARKS % json.dumps([[str(x) for x in each] for each in answers]))


def sit(tab, solve):
    """Answer each question from the screen alone, after making the mistakes that it tests for."""
    answers = []
    for symbols, working, givens in (screens := tab.sweep(SCREENS)):
        assert "…" not in (working or symbols + givens)
        where = givens.removeprefix("where ")
        right = float(solve(f"x = {working}") if working else solve(symbols, where))
        mistakes = [-right, 1.2 * right] if abs(right) > 1e-3 else []
        if " ← " in symbols:  # no move, a move uphill, and one of twice the length
            old = float(solve("x = " + working.split(" − ")[0]))
            mistakes = [old, 2 * old - right, 2 * right - old] if abs(old - right) > 1e-12 else []
        answers.append([*mistakes, right])
    for screen, typed, found in zip(screens, answers, marks(tab, answers), strict=True):
        assert found == [False] * (len(typed) - 1) + [True], (screen, typed)
    return len(screens)


@pytest.mark.parametrize("seed", range(14))
def test_a_networks_questions_follow_from_the_screen(seed, visit, random_loss, solve):
    loss, detail = random_loss(seed)[1](), ["layer", "neuron", "layer"][seed % 3]
    walk = ag.explain(loss, detail=detail, lr=[0.5, 0.001][seed % 2])
    assert sit(visit(walk.html), solve) == len(walk) - 1


def test_so_do_the_ops_of_a_softmax_and_a_cross_entropy(visit, solve):
    logits = [ag.Value(0.3), ag.Value(1.2)]
    loss = nn.cross_entropy(logits, 0) - nn.softmax(logits)[1].log()
    assert sit(visit(ag.explain(loss).html), solve) > 20


def gradients(tab):
    """Those on the cards at the last step before any update."""
    if tab.texts("nav [data-phase=update]"):
        tab.press("End", "ArrowLeft", "ArrowLeft")
    return tab.numbers("#nodes .grad")


@pytest.mark.parametrize("seed", [4, 5])
def test_so_do_a_formulas_with_new_numbers(seed, visit, random_graph, solve):
    ops = [ag.add, ag.sub, ag.mul, ag.mul, ag.sigmoid, ag.tanh, ag.cos, ag.relu, ag.maximum]
    y, leaves = random_graph(seed, 7, ops)
    options = {"mode": "forward", "wrt": leaves[0]} if seed == 5 else {"lr": 0.01}
    tab = visit(ag.explain(y + leaves[0] * leaves[1], **options).html)
    sit(tab, solve)
    before = gradients(tab)
    rng = random.Random(seed)
    tab.run(f"void (Math.random = [].pop.bind({[rng.random() for _ in range(2000)]}))")
    tab.run("byId('deal').click()")
    sit(tab, solve)
    after, numbers = gradients(tab), tab.numbers("#nodes .input .data")
    assert after != before and all(x == float(f"{x:.2g}") for x in numbers)
    assert all(abs(new) >= 1e-4 for old, new in zip(before, after) if abs(old) >= 1e-4)


def test_a_wide_network_and_its_target_are_on_the_screen(visit, solve):
    model = nn.MLP(8, [2, 1], activation="tanh", seed=0)
    loss = (model([x / 8 for x in range(8)]) - ag.Value(0.5)) ** 2
    walk = ag.explain(loss, detail="neuron")
    assert sit(visit(walk.html), solve) == len(walk)


def test_an_update_is_judged_by_its_move(visit):
    w = ag.Value(0.15, label="w")
    tab = visit(ag.explain(w * 0.0004386, lr=0.5).html)
    tab.press("q")
    assert marks(tab, [[], [], [0.1502, 0.15, 0.1496, 0.1498]])[2] == [False, False, False, True]


def test_a_cancelled_sum_is_judged_by_its_terms(visit, graph):
    tab = visit(ag.explain(graph("a + b - c", a=0.1, b=0.2, c=0.3)[0]).html)
    tab.press("q")
    assert marks(tab, [["0,6/2,0"], [0.01, 0]]) == [[True], [False, True]]


@pytest.mark.parametrize(("detail", "x"), [("op", 7), ("op", 30), ("neuron", 30), ("layer", 7)])
def test_a_saturated_neuron_can_be_answered_too(detail, x, visit, solve):
    output = (ag.Parameter(1.1) * x + ag.Parameter(0.2)).tanh()
    assert sit(visit(ag.explain(3 * output, detail=detail).html), solve)
