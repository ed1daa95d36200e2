"""Against NumPy's values, and the closed forms of matrix calculus."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose

import autograd as ag
from autograd import Value
from autograd.maths.linalg import cholesky, det, inv, slogdet, solve

rng = np.random.default_rng(0)
# Five rows have 120 orders, which is more than a function may have paths.
MATRICES = rng.normal(size=(100, 5, 5)) * (rng.random((100, 5, 5)) < 0.8) + 1e-3 * np.eye(5)[::-1]
INVERSES = np.linalg.inv(MATRICES)
B, C = rng.normal(size=(2, 5))


def test_solve(run):
    values, grads = run(ag.value_and_grad(lambda a: C @ solve(a, B)), MATRICES)
    assert_allclose(values, INVERSES @ B @ C, rtol=1e-10)
    expected = -(C @ INVERSES)[:, :, None] * (INVERSES @ B)[:, None, :]
    assert_allclose(grads, expected, rtol=1e-7, atol=1e-11)


def test_a_tiny_pivot_is_passed_over(run):
    assert_allclose(run(lambda e: solve([[e, 1], [1, 1]], [1, 2]), [1e-20, 0]), np.ones((2, 2)))


def test_inverse_and_determinants(run):
    assert_allclose(run(inv, MATRICES), INVERSES, rtol=1e-9, atol=1e-12)
    values, grads = run(ag.value_and_grad(det), MATRICES)
    assert_allclose(values, np.linalg.det(MATRICES), rtol=1e-11)
    assert_allclose(grads, values[:, None, None] * INVERSES.swapaxes(1, 2), rtol=1e-9, atol=1e-12)
    assert_allclose(run(slogdet, MATRICES), np.linalg.slogdet(MATRICES), rtol=1e-10)
    assert_allclose(slogdet(1e200 * np.eye(3)), (1, 600 * np.log(10)))
    assert slogdet([[1, 2], [2, 4]]) == (0, -np.inf)


def test_derivatives_of_a_singular_determinant(run):
    def by_cofactors(m):
        return np.dot(m[0], np.cross(m[1], m[2]))

    singular = [
        [[0, 1, 2], [0, 3, 5], [0, 7, 4]],
        [[1, 2, 3], [2, 4, 7], [4, 8, 1]],
        [[1, 2, 3], [2, 4, 6], [4, 1, 1]],
        np.zeros((3, 3)),
    ]
    assert list(run(det, singular)) == [0, 0, 0, 0]
    for transform in ag.grad, ag.hessian:
        expected = [transform(by_cofactors)(np.array(m)) for m in singular]
        assert_allclose(run(transform(det), singular), expected, atol=1e-13)


def test_cholesky(run):
    matrices = MATRICES[:20] @ MATRICES[:20].swapaxes(1, 2) + np.eye(5)
    assert_allclose(run(cholesky, matrices), np.linalg.cholesky(matrices), rtol=1e-11, atol=1e-14)
    assert_allclose(cholesky(matrices[0], upper=True), np.linalg.cholesky(matrices[0]).T)
    log_det = ag.grad(lambda a: 2 * np.sum(np.log(np.diag(cholesky((a + a.T) / 2)))))
    assert_allclose(run(log_det, matrices), np.linalg.inv(matrices), rtol=1e-9, atol=1e-13)


def test_stacks_and_lists_of_values():
    assert_allclose(solve(MATRICES[:3], B), INVERSES[:3] @ B)
    assert_allclose(
        solve(MATRICES[0], MATRICES[:2, :, :3]), INVERSES[0] @ MATRICES[:2, :, :3], atol=1e-12
    )
    assert_allclose(det(MATRICES[:6].reshape(2, 3, 5, 5)).ravel(), np.linalg.det(MATRICES[:6]))
    k = Value(3)
    np.log(solve([[k, 1], [0, 2]], (4, 2))).sum().backward()
    assert k.grad == pytest.approx(-1 / 3)


@pytest.mark.parametrize("function", [inv, cholesky, lambda a: solve(a, [1, 2])])
def test_a_singular_matrix_is_an_error_on_any_call(function):
    program = ag.compile(function, np.zeros((2, 2)))
    assert_allclose(program(np.eye(2)), function(np.eye(2)))
    for attempt in function, program, ag.jacobian(function), lambda a: program.map([np.eye(2), a]):
        with pytest.raises(LinAlgError):
            attempt(np.ones((2, 2)))


def test_wrong_shapes():
    with pytest.raises(LinAlgError, match=r"square.*\(2, 3\)"):
        det(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"\(2, 2\).*\(3,\)"):
        solve(np.eye(2), [1, 2, 3])
