"""The main job: its accuracy on real digits, and reading IDX files."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest

import nn

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
TEST_IMAGES, TEST_LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


def idx(array):
    array = np.asarray(array, np.uint8)
    return struct.pack(f">2x2B{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()


def bars(count):
    """Images with a bright bar whose height on the page is the label, and those labels."""
    labels = np.arange(count) % 10
    images = np.random.default_rng(count).integers(0, 40, (count, 28, 28))
    images[np.arange(count), 2 * labels + 4] = 255
    return idx(images), idx(labels)


FILES = dict(zip([IMAGES, LABELS, TEST_IMAGES, TEST_LABELS], bars(200) + bars(20)))


def write(files):
    Path("data").mkdir()
    for name, content in files.items():
        if content is not None:
            Path("data", name).write_bytes(content)
    return "data"


def test_the_default_run_reads_nine_digits_in_ten(run):
    lesson = run("digits.py")
    assert lesson.numbers("784-16-16-10:") == [13_002, 4_000]
    percent, right, total = lesson.numbers("Held-out accuracy:")
    assert total == 1000 and right >= 900 and percent == right / 10
    assert lesson.files() == ["digits.png", "digits_graph.svg"]

    X, _, X_test, y_test = lesson.variables["bundled_digits"]()
    assert np.bincount(y_test).tolist() == [100] * 10
    assert not {row.tobytes() for row in X} & {row.tobytes() for row in X_test}


def test_the_close_up_has_the_whole_graphs_numbers(run):
    close_up = run("digits.py", "--data", write(FILES), "--epochs", 1).variables["close_up"]
    model, image = nn.MLP(784, [16, 16, 10], init="he", seed=0), np.linspace(0, 1, 784)
    loss = nn.cross_entropy(model(image), 3)
    loss.backward()
    corner = close_up(model, image, 3)
    assert corner.data == pytest.approx(loss.data)
    logit = corner.parents[0].parents[1]
    for product in logit.parents[0].parents:
        shown = product.parents[0]
        weight = model.layers[2].neurons[3].w[int(shown.label[1:])]
        assert shown.grad == pytest.approx(weight.grad) and weight.grad != 0


def test_idx_files_are_read_gzipped_or_not(run):
    files = {
        f"{IMAGES}.gz": gzip.compress(FILES[IMAGES]),
        f"{LABELS}.gz": FILES[LABELS],
        TEST_IMAGES: FILES[TEST_IMAGES],
        "t10k-labels.idx1-ubyte": FILES[TEST_LABELS],
    }
    lesson = run("digits.py", "--data", write(files))
    assert lesson.numbers("784-16-16-10:") == [13_002, 200]
    assert lesson.numbers("Held-out accuracy:") == [100, 20, 20]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({TEST_LABELS: None}, f"has no {TEST_LABELS}"),
        ({IMAGES: FILES[IMAGES][:-1]}, f"{IMAGES} is truncated: 200 images"),
        ({IMAGES: FILES[IMAGES][:9]}, f"{IMAGES} is truncated"),
        ({LABELS: b""}, f"{LABELS} is truncated"),
        ({IMAGES: gzip.compress(FILES[IMAGES])[:-99]}, f"{IMAGES} is truncated or damaged"),
        ({LABELS: FILES[LABELS] + b"\0"}, f"{LABELS} is too long"),
        ({LABELS: b"<html>Not found</html>"}, f"{LABELS} is not an IDX file"),
        ({IMAGES: FILES[LABELS], LABELS: FILES[IMAGES]}, "image and label files swapped"),
        ({LABELS: FILES[TEST_LABELS], TEST_LABELS: FILES[LABELS]}, "has 20 labels"),
        ({IMAGES: idx(np.zeros((200, 8, 8)))}, "shape (8, 8)"),
        ({LABELS: idx([26] * 200)}, "has label 26"),
        ({IMAGES: idx(np.zeros((0, 28, 28))), LABELS: idx([])}, "has no images"),
    ],
)
def test_a_bad_file_is_named(refusal, changes, message):
    assert message in refusal("digits.py", "--data", write(FILES | changes))


def test_swapped_training_and_test_sets_draw_a_warning(run):
    with pytest.warns(UserWarning, match="train and t10k files swapped"):
        run("digits.py", "--data", write(dict(zip(FILES, bars(20) + bars(30)))), "--epochs", 1)


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--data", "absent", "not a folder"),
        ("--epochs", 0, "at least 1"),
        ("--lr", "nan", "finite"),
    ],
)
def test_a_bad_flag_is_named(refusal, flag, value, message):
    assert message in refusal("digits.py", flag, value)
