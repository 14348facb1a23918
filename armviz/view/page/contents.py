"""Every card, group, layer and problem of a model, as plain data. Each goes by its position."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from armviz.analysis.causes.cause import cause_of
from armviz.core.execution.paths import LayerPath, networks_in
from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import signature_network
from armviz.view.colours import FAMILY_COLOURS
from armviz.view.details import MOST_PROBLEMS, cause_details, layer_details, problem_item, verdict
from armviz.view.graph.group_details import group_details, group_link
from armviz.view.graph.groups.group import Group
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.nesting import HEAD, Box, End, Gate, Leg
from armviz.view.graph.scene import Scene, Shown, check_size
from armviz.view.graph.search import search_words
from armviz.view.page.facts import layer_sections, model_sections, without_values
from armviz.view.provenance import ModelFile, brief
from armviz.view.provenance_rows import Row


class Contents:
    def __init__(self, model: Network, title: str) -> None:
        check_size(model)
        self._model, self._title, self._file = model, title, ModelFile(model.options)
        self._scene = scene = Scene(model, Outline(model))  # With every group open.
        self._networks = dict(networks_in(model))
        self._cards = {shown: at for at, shown in enumerate(scene.shown)}
        self._groups = {group: at for at, group in enumerate(scene.outline.root.walk())}
        self._legs: dict[Leg, int] = {}
        self._shared: dict[Hashable, tuple[int, object]] = {}
        """What many layers say alike is written once."""

    def as_data(self, report: Report, depth: int) -> dict[str, Any]:
        scene, problems = self._scene, report.errors + report.warnings
        opened = scene.outline.keys_to_depth(depth)
        wires = [self._wires(group) for group in self._groups]
        boxes = {group: scene.box(group) for group in self._groups}
        data = {
            "title": self._title,
            "colours": FAMILY_COLOURS,
            "head": HEAD,
            "cards": [
                without_values(scene.closed_card(x), self._networks[x.within]) for x in scene.shown
            ],
            "groups": [
                self._group(box, report) | {"wires": own, "isOpen": group.key in opened}
                for (group, box), own in zip(boxes.items(), wires, strict=True)
            ],
            "legs": [
                [
                    self._groups[leg.group],
                    *(self._card(leg.group, end) for end in (leg.source, leg.target)),
                    _rounded(boxes[leg.group].route(leg)),
                ]
                for leg in self._legs
            ],
            "layers": [*self._layers()],
            "marked": {
                "error": self._cards_of(found.path for found in report.errors),
                "warning": self._cards_of(found.path for found in report.warnings),
                "blocked": [*scene.blocked_cards({})],
                "odd": [*scene.odd_cards()],
            },
            "verdict": verdict(report),
            "problems": [self._problem(x, at) for at, x in enumerate(problems[:MOST_PROBLEMS])],
            "unlisted": len(problems[MOST_PROBLEMS:]),
            "caveats": report.caveats,
        }
        return data | {"shared": [value for _, value in self._shared.values()]}

    def _share(self, value: str | Row | dict[str, Any]) -> int:
        key = (json.dumps(value),) if isinstance(value, dict) else value
        return self._shared.setdefault(key, (len(self._shared), value))[0]

    def _share_rows(self, sections: dict[str, list[Row]]) -> dict[str, list[int]]:
        return {heading: [*map(self._share, rows)] for heading, rows in sections.items() if rows}

    def _card(self, group: Group, end: End) -> int | None:
        return None if isinstance(end, Gate) else self._cards[Shown(group.within_of(end), end)]

    def _cards_of(self, paths: Iterable[LayerPath]) -> list[int]:
        return sorted({card for card in map(self._scene.card_of, paths) if card is not None})

    def _wires(self, group: Group) -> list[tuple[int, ...]]:
        level, legs = self._scene.level(group), self._legs
        ways = ([legs.setdefault(leg, len(legs)) for leg in level.legs(x)] for x in level.wires)
        return [*dict.fromkeys(map(tuple, ways))]

    def _group(self, box: Box, report: Report) -> dict[str, Any]:
        """Its own layout, with all the groups in it closed."""
        scene, group = self._scene, box.level.group
        card = scene.card_of_group(group)
        details = None if group.main else group_details(scene.tallies, group)
        sections = {}
        if details and not group.parent:
            details["name"] = self._title
            sections = model_sections(self._model, report, self._file.metadata)
        return {
            **group_link(self._model, group),
            "parent": self._groups[group.parent] if group.parent else None,
            "card": card,
            "tab": None if card is None else scene.cards[card],
            "within": group.within,
            "main": group.main,
            "opensWith": [self._groups[each] for each in group.opens_with],
            "details": details,
            "sections": self._share_rows(sections),
            "members": [[self._card(group, m), *_rounded(box.position(m))] for m in group.members],
            "axis": round(box.layout.axis, 1),
            "parts": _rounded(box.layout.parts),
            "bounds": box.layout.bounds,
            "size": _rounded([*box.sides, box.height]),
        }

    def _layers(self) -> Iterator[dict[str, Any]]:
        for within, network in self._networks.items():
            outputs = defaultdict(list)
            for name, source in network.outputs.items():
                outputs[source.layer].append(name)
            for node in network:
                path, found = (*within, node.name), self._file.provenance(network, node.name)
                way = self._scene.outline.way_to(path)
                words = dict.fromkeys([*search_words(node), *outputs[node.name]])
                yield {
                    "path": path,
                    "card": self._scene.card_of(path),
                    "group": self._groups[way[-1]] if way else 0,
                    "words": [self._share(word) for word in words if word and word != node.name],
                    "details": self._share(layer_details(self._model, path)),
                    "brief": self._share(brief(network, node.name)),
                    "sections": self._share_rows(layer_sections(network, node.name, found)),
                }

    def _problem(self, found: Diagnostic, position: int) -> dict[str, Any]:
        cause = cause_of(signature_network(self._model, found.signature), found)
        return {
            "item": problem_item(self._model, found, position),
            "path": found.path,
            "cause": cause_details(self._model, cause),
            "cards": self._cards_of(cause.paths),
        }


def _rounded(numbers: Iterable[float]) -> list[float]:
    return [round(number, 1) if number % 1 else int(number) for number in numbers]
