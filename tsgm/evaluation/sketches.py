"""What a video shows of our own agent's mind. Only the steps that are filmed pay for it."""

import numpy as np
import torch
from torch import Tensor

from tsgm.memory.graph import Graph, Recall
from tsgm.perception.detector import Detections
from tsgm.policy.compact import CompactDigest, SectorPolicy
from tsgm.policy.interface import Policy, PolicyInput, PolicyOutput
from tsgm.policy.navigator import NavigatorState
from tsgm.policy.reader import GraphReader
from tsgm.reports.records import Attention, GraphSketch


@torch.inference_mode()
def sketch_row(
    policy: Policy, inputs: PolicyInput, output: PolicyOutput, state: NavigatorState, row: int, step: int
) -> GraphSketch:
    """Of one `row` of the step that was just taken, which is its episode's `step`, counted from 0 over all goals."""

    def own(tensor: Tensor) -> Tensor:
        return tensor[row : row + 1].to("cpu", copy=True)

    shares = _shares(policy, output, state, row)
    return _sketch(state.graph.map(own), inputs.recall.map(own), inputs.view.detections.map(own), shares, step)


def _shares(policy: Policy, output: PolicyOutput, state: NavigatorState, row: int) -> np.ndarray | None:
    """The decoder's attention to the null node, then to each slot of the recalled places and objects."""
    if not (isinstance(policy, SectorPolicy) and isinstance(policy.reader, GraphReader)):
        return None
    assert isinstance(output.digest, CompactDigest)
    # The step keeps no weights, so it is decided again. The decoder comes before the recurrent unit, whose state
    # therefore does not matter.
    decoder, given = policy.reader.decoder, list[Tensor]()
    with decoder.register_forward_pre_hook(lambda _, arguments: given.extend(arguments)):
        policy.decide(output.digest.select([row]), state.goal_code[[row]], vars(state.recurrent)["hidden"][[row]])
    sectors, facing, nodes, directions, used = given
    return decoder.weights(sectors.float(), facing, nodes.float(), directions, used).mean((0, 1, 2)).cpu().numpy()


def _sketch(graph: Graph, recall: Recall, detections: Detections, shares: np.ndarray | None, step: int) -> GraphSketch:
    places, objects = graph.places, graph.objects
    stored, seen = objects.scores > 0, detections.scores > 0
    first_seen, has_place, has_object = places.first_seen[places.used], recall.places.used, recall.objects.scores > 0
    # A recall holds copies and no indices. No two places begin at one step, and no two objects of a step look the same.
    recalled_places = torch.searchsorted(first_seen, recall.places.first_seen[has_place]).numpy()
    is_same = (recall.objects.embeddings[has_object][:, None] == objects.embeddings).all(2)
    is_same &= (recall.objects.last_seen[has_object][:, None] == objects.last_seen) & stored
    recalled_objects = is_same.numpy().argmax(1)
    attention = None
    if shares is not None:
        null, of_places, of_objects = np.split(shares, [1, 1 + has_place.numel()])
        attention = Attention(
            float(null[0]),
            np.bincount(recalled_places, of_places[has_place[0].numpy()], len(first_seen)),
            np.bincount(recalled_objects, of_objects[has_object[0].numpy()], int(stored.sum())),
        )
    return GraphSketch(
        place_steps=first_seen.numpy() + step + 1 - int(graph.step),
        edges=places.edges[0].triu().nonzero().numpy(),
        current=int(places.current),
        object_places=objects.places[stored].numpy(),
        object_categories=objects.categories[stored].numpy(),
        boxes=detections.boxes[seen].numpy(),
        box_categories=detections.categories[seen].numpy(),
        recalled_places=recalled_places,
        recalled_objects=recalled_objects,
        attention=attention,
    )
