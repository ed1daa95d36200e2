"""Every small change to a right engine that changes a value or a gradient is found."""

import ast
import copy
import math
import random

import autograd as ag

OPERATORS = [ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow]
COMPARISONS = {ast.Gt: ast.Lt, ast.NotIn: ast.In}
NAMES = {"self": "other", "other": "self", "node": "parent", "parent": "node", "max": "min"}
NAMES |= {"reversed": "list", "local": "node", "n": "self"}
ATTRIBUTES = {"data": "grad", "grad": "data", "exp": "tanh", "tanh": "exp"}


def changed(node, **fields):
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def variants(node):
    if isinstance(node, (ast.BinOp, ast.AugAssign)):
        yield from (changed(node, op=op()) for op in OPERATORS if not isinstance(node.op, op))
    match node:
        case ast.BinOp(left, _, right):
            yield from (changed(node, left=right, right=left), left, right)
        case ast.AugAssign(target, _, value):
            yield ast.Assign([target], value, lineno=0)
        case ast.UnaryOp(ast.USub(), operand):
            yield operand
        case ast.Compare(ops=[op]):
            yield changed(node, ops=[COMPARISONS[type(op)]()])
        case ast.Constant(int(n) | float(n)):
            yield from map(ast.Constant, {n + 1, n - 1, -n} - {n})
        case ast.Name(name) if name in NAMES:
            yield changed(node, id=NAMES[name])
        case ast.Attribute(attr=name) if name in ATTRIBUTES:
            yield changed(node, attr=ATTRIBUTES[name])
        case ast.Tuple([first, second], ast.Load()):
            yield from (changed(node, elts=x) for x in ([second, first], [first], [second]))
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        yield ast.UnaryOp(ast.USub(), node)
    if isinstance(node, ast.stmt) and not isinstance(node, ast.FunctionDef):
        yield ast.Pass()


def mutants(source):
    """The text of the class, with one change at a time."""
    cls = next(node for node in ast.parse(source).body if isinstance(node, ast.ClassDef))
    for parent in list(ast.walk(cls)):
        for name, held in ast.iter_fields(parent):
            is_list = isinstance(held, list)
            for i, child in enumerate(held if is_list else [held]):
                for variant in list(variants(child)):
                    setattr(
                        parent, name, [*held[:i], variant, *held[i + 1 :]] if is_list else variant
                    )
                    yield f"import math\n{ast.unparse(cls)}", ast.unparse(variant)
                setattr(parent, name, held)


STEPS = [
    lambda a, b, k: a + b,
    lambda a, b, k: a * b,
    lambda a, b, k: a - b,
    lambda a, b, k: a / (b * b + 1),
    lambda a, b, k: (k + a) * k,
    lambda a, b, k: k * (a - k),
    lambda a, b, k: k - a / k,
    lambda a, b, k: k / (a**2 + 1),
    lambda a, b, k: (a * a + 1) ** k,
    lambda a, b, k: -a,
    lambda a, b, k: a.tanh(),
    lambda a, b, k: a.exp(),
    lambda a, b, k: a.relu(),
]


def behaviour(cls):
    """The values and gradients of some seeded programs, which the checker has never seen."""
    rng = random.Random(0)
    for step in STEPS * 12:
        nodes = [cls(rng.uniform(-1, 1)) for _ in range(3)]
        for make in rng.choice(STEPS[:3]), step:
            operands = rng.choices(nodes, k=2)
            nodes.append(make(*operands, rng.uniform(-2, 2)))
        output = nodes[-1] * operands[0] * operands[1] + rng.choice(nodes)
        output.backward()
        yield from (output.data, *(leaf.grad for leaf in nodes[:3]))


def test_every_mutant_that_matters_is_found_and_no_other_is_accused(engine, style):
    right = list(behaviour(ag.Value))
    harmful = harmless = 0
    for source, change in mutants(engine.sources[style]):
        try:
            cls = engine.build(source)
        except (NameError, TypeError, ValueError):  # the class statement itself fails
            continue
        report = ag.check_engine(cls, quiet=True)
        try:
            is_same = all(math.isclose(*pair, abs_tol=1e-9) for pair in zip(behaviour(cls), right))
        except Exception:
            assert not report.complete, change  # a method may now be lacking
        else:
            assert bool(report) == is_same, f"{change}\n{report}"
            harmful, harmless = harmful + (not is_same), harmless + is_same
    print(harmful, harmless)
    assert harmful > 150 and harmless > 10
