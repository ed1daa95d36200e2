"""The playground in a browser: it trains as Python does, and its controls do what they say."""

import json
from functools import cache

import numpy as np
import pytest

import autograd as ag
import nn

X = np.random.default_rng(0).uniform(-2, 2, (40, 2))
LABELS = (X[:, 0] * X[:, 1] > 0).astype(int)
OPTIMIZERS = {
    "SGD": lambda p: nn.SGD(p, 0.05, weight_decay=0.01),
    "momentum": lambda p: nn.SGD(p, 0.05, 0.9, weight_decay=0.01),
    "Adam": lambda p: nn.Adam(p, 0.05, weight_decay=0.01),
}


class Branching(nn.Module):
    """At first no row takes the loop's later turns: only training makes the gain large enough."""

    def __init__(self):
        self.body = nn.MLP(2, [3, 1], activation="gelu", init=0.3, seed=1)
        self.gain = nn.Parameter(0.1)

    def __call__(self, x):
        out = self.body(x) * self.gain
        for _ in range(2):
            if out.data < 0.4:
                break
            out = 0.4 + (out - 0.4).tanh() * self.gain
        return out if x[0] > 0 else out * x[1]


MODELS = {
    "MLP": (lambda: nn.MLP(2, [4, 3, 2], activation=["relu", "tanh"], seed=0), nn.cross_entropy),
    "Network": (lambda: nn.Network.from_sizes([2, 3, 1], seed=0), nn.sse),
    "branching": (Branching, nn.mse),
}


@cache
def html_of(name):
    make, loss = MODELS[name]
    return nn.playground(make(), X, LABELS, loss=loss, validation=0.25, batch_size=8).html


def show(visit, html, **options):
    """The fixture waits for a player's current step, which a playground lacks."""
    return visit(html.replace("<noscript>", '<i class="current" hidden></i><noscript>'), **options)


def choose(tab, **settings):
    for name, value in settings.items():
        tab.each(f"#{name}", f"(e.value = '{value}', e.dispatchEvent(new Event('change')))")


def train(tab, steps):
    """The rows of each batch."""
    rows = "playground.run.step().map((point) => playground.points.indexOf(point))"
    return tab.run(f"Array.from({{ length: {steps} }}, () => {rows})")


def with_weights(tab, model):
    model.load_state_dict(json.loads(tab.run("JSON.stringify(playground.run.stateDict())")))
    return model


def weights(model):
    return [p.data for p in model.parameters()]


@pytest.mark.filterwarnings("ignore::nn.EagerWarning")
@pytest.mark.parametrize("name", MODELS)
def test_200_steps_are_those_of_train_step(visit_each, name):
    make, loss = MODELS[name]
    tab = show(visit_each, html_of(name))
    for kind, optimizer in OPTIMIZERS.items():
        choose(tab, optimizer=kind, rate=0.05, decay=0.01, seed=0)
        batches, model = train(tab, 200), make()
        assert [len(batch) for batch in batches[:5]] == [8, 8, 8, 6, 8]
        step = nn.train_step(model, loss, optimizer(model.parameters()))
        for batch in batches:
            step(X[batch], LABELS[batch])
        assert weights(with_weights(tab, make())) == pytest.approx(weights(model), abs=1e-9)
    if name == "branching":
        assert max(Branching().body(x).data * 0.1 for x in X) < 0.4
        assert max((model.body(x) * model.gain).data for x in X) > 0.4


def test_the_given_optimiser_brings_its_settings_and_its_choice_of_weights(visit):
    def pair():
        model = MODELS["MLP"][0]()
        return model, nn.AdamW(model.layers[2].parameters(), 0.1, (0.8, 0.9), clip_norm=0.1)

    model, optimizer = pair()
    page = nn.playground(model, X, LABELS, loss=nn.cross_entropy, optimizer=optimizer)
    tab = show(visit, page.html)
    for batch in train(tab, 20):
        optimizer.zero_grad()
        (sum(nn.cross_entropy(model(X[i]), LABELS[i]) for i in batch) / len(batch)).backward()
        optimizer.step()
    assert weights(with_weights(tab, pair()[0])) == pytest.approx(weights(model), abs=1e-9)


def place_of(tab, row):
    box = tab.boxes("#plane")[0]
    x, y = tab.run(f"playground.plane.onScreen(playground.points[{row}].numbers)")
    return round(box["x"] + x), round(box["y"] + y)


PLAYER = """new Promise(function wait(done) {
  const page = document.querySelector("iframe")?.contentDocument;
  page?.querySelector(".current") ? done(true) : setTimeout(wait, 20, done);
})"""
EQUATIONS = """((page) => Array.from({ length: +page.all.scrubber.max + 1 }, (_, i) => {
  Object.assign(page.all.scrubber, { value: i }).dispatchEvent(new Event("input"));
  return ["symbols", "working", "result"].map((id) => page.getElementById(id).textContent);
}))(%s)"""
MATRICES = """((page) => Array.from({ length: +page.all.scrubber.max + 1 }, (_, i) => {
  Object.assign(page.all.scrubber, { value: i }).dispatchEvent(new Event("input"));
  return [...page.querySelectorAll("#matrices .result td")].map((cell) => cell.textContent);
}))(%s)"""


@pytest.mark.parametrize("name", ["MLP", "Network"])
def test_a_click_on_a_point_gives_the_steps_of_explain(visit_each, name):
    make, loss = MODELS[name]
    tab = show(visit_each, html_of(name))
    train(tab, 30)
    row = int(np.flatnonzero(LABELS[0] != LABELS)[0])
    tab.stroke(place_of(tab, row))
    tab.run(PLAYER)
    found = tab.run(EQUATIONS % "document.querySelector('iframe').contentDocument")
    inputs = [ag.Value(x, label=f"x{i}") for i, x in enumerate(X[row])]
    cost = loss(with_weights(tab, make())(inputs), LABELS[row])
    cost.label = "loss"
    assert found == visit_each(ag.explain(cost, detail="neuron", lr=0.1).html).run(
        EQUATIONS % "document"
    )


def test_a_large_model_is_stepped_through_by_its_matrices(visit):
    model = nn.MLP(2, [12, 12, 1], activation="silu", init="he", seed=0)
    tab = show(visit, nn.playground(model, X, X[:, 0] * X[:, 1], loss=nn.mse).html)
    train(tab, 30)
    tab.press("]", "Enter")
    tab.run(PLAYER)
    shown = tab.run(MATRICES % "document.querySelector('iframe').contentDocument")
    cost = nn.mse(with_weights(tab, model)(X[1]), X[1, 0] * X[1, 1])
    expected = visit(ag.explain(cost, detail="layer", lr=0.1).html).run(MATRICES % "document")
    assert [cells for cells in shown if cells] == [cells for cells in expected if cells] != []


def test_stepping_in_follows_the_branch_and_going_back_resumes(visit):
    tab = show(visit, html_of("branching"))
    choose(tab, optimizer="Adam")
    train(tab, 200)
    model = with_weights(tab, Branching())
    row = max(range(len(X)), key=lambda i: (model.body(X[i]) * model.gain).data)
    tab.run(f"void (playground.play(), playground.stepInto(playground.points[{row}]))")
    tab.run(PLAYER)
    shown = tab.page.frame_locator("iframe").locator("#loss").text_content()
    assert float(shown.split(" = ")[1].replace("−", "-")) == pytest.approx(
        nn.mse(model(X[row]), LABELS[row]).data, rel=1e-3
    )
    tab.press("Escape")
    tab.page.wait_for_function("playground.run.steps > 200")


def test_points_weights_and_neurons_can_be_interfered_with(visit_each):
    tab = show(visit_each, html_of("MLP"))
    tab.drag(place_of(tab, 3), 20, 0)
    assert tab.run("playground.points[3].numbers[0]") > X[3, 0] + 0.1
    tab.click("[data-tool=delete]")
    tab.stroke(place_of(tab, 5))
    assert tab.run("playground.points[5].numbers") == [*X[6], LABELS[6]]
    tab.click("[data-tool=add]")
    tab.click("#plane")
    assert tab.run(
        "[playground.points.length, playground.run.order.includes(playground.points[39])]"
    ) == [40, True]

    box, before = tab.boxes("#network")[0], weights(MODELS["MLP"][0]())
    x, y = np.mean(tab.run("playground.diagram.endsOf(playground.diagram.wires[0])"), 0)
    tab.drag((round(box["x"] + x), round(box["y"] + y)), 0, -40)
    moved = np.subtract(weights(with_weights(tab, MODELS["MLP"][0]())), before)
    assert moved.tolist() == pytest.approx([1] + [0] * (len(before) - 1))

    tab.press("o")
    train(tab, 10)
    assert [n.w[0].data for n in with_weights(tab, MODELS["MLP"][0]()).layers[1].neurons] == [0] * 3
    tab.press("o")
    assert with_weights(tab, MODELS["MLP"][0]()).layers[1].neurons[0].w[0].data == before[12]


def test_the_url_has_the_settings_and_the_download_has_the_weights(visit):
    tab = show(visit, html_of("MLP"))
    choose(tab, optimizer="Adam", rate=0.02, seed=3, scale=0.5, held=10, batch="many")
    assert "whole number" in tab.text("#alarm")
    tab.press("s", "s")
    with tab.page.expect_download() as download:
        tab.press("d")
    model = MODELS["MLP"][0]()
    model.load_state_dict(json.loads(download.value.path().read_text()))
    tab.page.reload()
    tab.press("s", "s")
    assert weights(model) == weights(with_weights(tab, MODELS["MLP"][0]()))
    assert weights(model) != weights(MODELS["MLP"][0]())


def test_training_stops_with_a_reason_and_keeps_its_weights(visit):
    line = nn.Neuron(1, activation="linear", seed=0)
    tab = show(visit, nn.playground(line, X[:, :1], X[:, 1], loss=nn.mse).html)
    choose(tab, rate=50, speed="top")
    for reason in ("the loss has risen from", "is inf"):
        tab.press(" ")
        tab.page.wait_for_function("!playground.isRunning")
        assert reason in tab.text("#alarm")
    assert np.isfinite(weights(with_weights(tab, line))).all()

    tab = show(visit, html_of("MLP"))
    tab.set("#cells label:last-child input", 7)
    tab.settle()
    assert "Row 0 fails a check" in tab.text("#alarm")


def test_whole_inputs_can_index_and_a_fraction_in_their_place_stops_training(visit):
    table = [ag.Value(1.0), ag.Value(2.0)]
    page = nn.playground(lambda x: table[x[0]] * x[1], [[0, 3], [1, 4]], [0.5, 1.5], loss=nn.mse)
    tab = show(visit, page.html)
    assert tab.run("playground.run.now.training") == (2.5**2 + 6.5**2) / 2
    tab.set("#cells label:first-child input", 0.5)
    tab.settle()
    assert "Row 0 fails a check" in tab.text("#alarm")


def test_names_stay_text_and_many_inputs_need_no_plane(visit):
    name, model = "</script><b>$data é", nn.MLP(3, [4, 2], seed=0)
    model.layers[0].neurons[1].b.data = -50.0
    page = nn.playground(
        {name: model, "other": nn.MLP(3, [2], seed=0)},
        *(np.hstack([X, X[:, :1]]), LABELS),
        **{"loss": nn.cross_entropy, "title": name, "note": name, "features": [name] * 3},
    )
    tab = show(visit, page.html, size=(360, 700))
    assert {*tab.texts("h1, #hint, #model option:first-child, #cells label:first-child")} == {name}
    assert not tab.is_visible("#plane") and tab.run("document.body.scrollWidth") <= 360
    assert "1 of 4 ReLUs are dead" in tab.text("#progress")


def test_the_browsers_back_button_returns_to_the_run(visit):
    tab = show(visit, html_of("MLP"))
    train(tab, 3)
    for leave in (tab.page.go_back, lambda: tab.press("Escape"), tab.page.go_back):
        tab.press("Enter")
        tab.run(PLAYER)
        leave()
        tab.page.wait_for_function("!playground.isInside && history.state === null")
        assert tab.run("playground.run.steps") == 3


def test_edits_change_neither_the_split_nor_a_batch_of_all_rows(visit):
    page = nn.playground(nn.MLP(2, [1]), X, LABELS, loss=nn.mse, validation=0.25, batch_size=None)
    tab = show(visit, page.html)
    held = "playground.points.map((point) => point.isHeld)"
    before = tab.run(held)
    tab.click("#remove")
    for _ in range(12):
        tab.click("#copy")
    tab.press("r")
    assert tab.run(held) == before[1:] + [False] * 12
    assert [len(batch) for batch in train(tab, 2)] == [before[1:].count(False) + 12] * 2


def test_a_damaged_link_says_what_it_left_out(visit):
    tab = show(visit, html_of("MLP"))
    tab.run("location.hash = 'rate=fast&seed=2&model=gone'")
    tab.page.wait_for_function("playground.settings.seed === 2")
    assert tab.text("#alarm").endswith(": rate=fast, model=gone")


def test_typed_numbers_stay_in_sight(visit):
    tab = show(visit, html_of("MLP"))
    tab.set("#cells label:first-child input", 40)
    box = tab.boxes("#plane")[0]
    assert 0 < place_of(tab, 0)[0] - box["x"] < box["width"]
    tab.page.fill("#row", "999")
    tab.run("void (playground.run.weights[0] = -1.234e199, document.activeElement.blur())")
    tab.settle()
    assert tab.page.input_value("#row") == "0"
    assert tab.each("#weights input", "e.scrollWidth <= e.clientWidth") == [True] * 3


def test_a_skip_wire_goes_round_a_tile_and_can_be_grabbed_there(visit):
    net = nn.Network(["x"], ["o"], [("x", "h"), ("h", "o"), ("x", "o")], seed=0)
    tab = show(visit, nn.playground(net, X[:, :1], X[:, 1], loss=nn.mse).html)
    box, hidden = tab.boxes("#network")[0], tab.run("playground.model.units[1]")
    x, y = hidden["at"][0], hidden["at"][1] - 0.6 * hidden["size"]
    before = net.w["x", "o"]
    tab.drag((round(box["x"] + x), round(box["y"] + y)), 0, -40)
    assert with_weights(tab, net).w["x", "o"] == pytest.approx(before + 1)


def test_in_a_notebook_the_keys_still_work_after_coming_back(visit):
    page = nn.playground(nn.MLP(2, [1]), X, LABELS, loss=nn.mse)
    tab = visit(f"<title>A notebook</title>{page._repr_html_()}")
    frame = tab.page.frame_locator("iframe")
    frame.locator("#enter").click()
    frame.frame_locator("iframe").locator("#scrubber").focus()
    tab.page.keyboard.press("Escape")
    frame.locator("iframe").wait_for(state="detached", timeout=10_000)
    tab.page.keyboard.press("s")
    assert frame.locator("#progress").text_content().startswith("step 1 ")
