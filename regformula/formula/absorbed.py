"""The bar of ``y ~ x | firm + year``, and the absorbed effects that follow it.

To R a bar is logic, to lme4 a random effect and to fixest a fixed one. Here it is logic only inside a call.
"""

from collections.abc import Sequence
from dataclasses import replace

from regformula.formula.expansion import Expansion, is_dot, is_offset
from regformula.formula.parser import PRECEDENCE, Precedence
from regformula.formula.tree import Node, Term


def split_at_bar(left: Node | None, right: Node, absorbing: bool) -> tuple[Node, Node | None]:
    """Return the terms, and the effects if there is a bar. Every other bar outside a call is refused."""
    if left is not None and (bar := _first_bar(left)):
        raise bar.error(_never_logic(bar))
    terms, *after = right.args if _is_bar(right) else [right]
    for part in (terms, *after):
        if bar := _first_bar(part):
            raise bar.error(_never_logic(bar) if _reads_as_logic(bar) else _no_mixed_models(bar))
    if not after:
        return terms, None
    if "||" in right.joints or _reads_as_logic(right):
        raise right.error(_never_logic(right) + " To absorb effects, put each condition in I(), and use one bar.")
    if len(after) > 1:
        raise after[1].error("a formula has at most one bar. Join the effects with +, as in y ~ x | firm + year.")
    if not absorbing:
        raise after[0].error(
            "this model cannot absorb the effects after a bar. Add each as a term, with + factor(g). "
            "For 'or', write I(a | b)."
        )
    return terms, after[0]


def _is_bar(node: Node) -> bool:
    return node.kind == "chain" and PRECEDENCE[node.joints[0]] == Precedence.OR


def _first_bar(node: Node) -> Node | None:
    """Return the first bar that no call encloses."""
    if node.kind == "call" or not node.args:
        return None
    return node if _is_bar(node) else next(filter(None, map(_first_bar, node.args)), None)


def _reads_as_logic(bar: Node) -> bool:
    return any(map(_is_condition, bar.args))


def _is_condition(node: Node) -> bool:
    if node.kind == "group":
        return _is_condition(node.args[0])
    if node.kind == "chain":
        return PRECEDENCE[node.joints[0]] <= Precedence.COMPARISON
    return node.kind == "unary" and node.value == "!"


def _never_logic(bar: Node) -> str:
    return f"a bar outside a call is never logic. For 'or', write I({bar.text})."


def _no_mixed_models(bar: Node) -> str:
    group = bar.args[-1].text
    return (
        f"mixed models are not here. To give each group its own intercept, end the formula with | {group}, "
        "outside all parentheses. For 'or', write I(a | b)."
    )


def read_effects(effects: Node, response: Node, old: tuple[Term, ...] | None) -> tuple[Term, ...]:
    """Expand what follows the bar, where a dot stands for the ``old`` effects and ``0`` for none."""
    for node in effects.walk():
        if is_dot(node) and old is None:
            raise node.error("name the effects after the bar; a dot there is for update().")
        if is_offset(node):
            raise node.error("an offset goes before the bar.")
    expansion = Expansion([], old or ())
    absorbed = tuple(expansion.terms(_combined(effects)))
    used = {variable for effect in (*absorbed, *(old or ())) for variable in effect}
    if stray := [variable for variable in expansion.numbers if variable not in used]:
        raise stray[0].error(f"there is no effect {stray[0].text} to remove.")
    if any(response in effect for effect in absorbed):
        raise effects.error(f"the response {response.text} cannot be an effect.")
    return absorbed


def refuse_instruments(terms: Sequence[Term], absorbed: Sequence[Term], effects: Node) -> None:
    """Refuse ivreg's ``y ~ educ + exper | near + exper``, which is known by the term that it has on both sides.

    A margin, as ``post`` is in ``treated*post | unit + post``, is no such sign unless the effects are crossed with *
    as well.
    """
    before, after = set(map(frozenset, terms)), set(map(frozenset, absorbed))
    crossed = any("*" in node.joints for node in effects.walk() if node.kind == "chain")
    repeated = [term for term in before & after if crossed or not any(term < other for other in before)]
    if repeated and before - after and after - before:
        name = min(":".join(sorted(node.text for node in term)) for term in repeated)
        raise effects.error(
            f"{name} stands on both sides of the bar, as in ivreg's list of instruments. There are no instrumental "
            f"variables here: what follows a bar is absorbed, with an effect for each value. If you mean that, remove "
            f"{name} from before the bar."
        )


def _combined(node: Node) -> Node:
    """Rewrite fixest's ``sector^year`` as ``sector:year``."""
    if node.kind not in ("chain", "group"):
        return node
    combines = node.joints == ("^",) and node.args[1].kind != "number"
    return replace(node, args=tuple(map(_combined, node.args)), joints=(":",) if combines else node.joints)
