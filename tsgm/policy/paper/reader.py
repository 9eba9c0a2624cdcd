"""The part of the `paper` policy that has no state, and so can take any steps in any order."""

import math
from dataclasses import fields

import torch
from torch import Tensor, nn

from tsgm.core.batch import padded
from tsgm.perception.encoders import EncoderConfig
from tsgm.perception.exported import Exported
from tsgm.policy.layers import JoinedMLP, QueryDecoder, mlp, sinusoids
from tsgm.policy.mixer import Mixer, Update
from tsgm.policy.paper.backbone import Backbone
from tsgm.policy.paper.digest import Nodes, Sight, unpack_embeddings
from tsgm.policy.paper.sizes import OBJECT_SIZE, SIZE

CPU_STEPS = 64
"""How many a CPU reads together. More overflow its cache, and fewer spend their time on fetching the weights."""


class NodeEncoder(nn.Module):
    """Joins each node with its age and the goal, and runs the mixer."""

    def __init__(self, encoders: EncoderConfig, update: Update) -> None:
        super().__init__()
        self.place_with_goal = JoinedMLP(encoders.place_size, SIZE, SIZE, SIZE)
        self.with_category = mlp(encoders.object_size + OBJECT_SIZE, OBJECT_SIZE, OBJECT_SIZE)
        self.object_with_goal = JoinedMLP(OBJECT_SIZE, SIZE, OBJECT_SIZE, OBJECT_SIZE)
        self.mixer = Mixer(SIZE, OBJECT_SIZE, update)

    def forward(self, nodes: Nodes, goal: Tensor) -> tuple[Tensor, Tensor]:
        """Places (B, N, SIZE) and objects (B, M, OBJECT_SIZE)."""
        size = nodes.places.shape[2]
        place_times, object_times = sinusoids(nodes.place_ages, SIZE), sinusoids(nodes.object_ages, OBJECT_SIZE)
        # Scaled up from length 1, or the time code would drown it.
        places = unpack_embeddings(nodes.places) * size**0.5
        places += place_times if size == SIZE else sinusoids(nodes.place_ages, size)
        objects = torch.cat([unpack_embeddings(nodes.objects), sinusoids(nodes.categories, OBJECT_SIZE)], 2)
        objects = self.object_with_goal(self.with_category(objects) + object_times, goal)
        places, objects = self.mixer(self.place_with_goal(places, goal), objects, nodes.links)
        return places + place_times, objects + object_times


class Reader(nn.Module):
    def __init__(self, encoders: EncoderConfig, update: Update, memory: bool) -> None:
        super().__init__()
        self.memory = memory
        self.backbone = Backbone()
        self.nodes = NodeEncoder(encoders, update)
        self.places_for_view, self.places_for_goal = QueryDecoder(SIZE), QueryDecoder(SIZE)
        self.objects_for_view, self.objects_for_goal = QueryDecoder(OBJECT_SIZE), QueryDecoder(OBJECT_SIZE)
        self.auxiliary = mlp(2 * SIZE, SIZE, 2)
        self.place_input = mlp(3 * SIZE, 1024, SIZE)
        self.object_input = JoinedMLP(2 * OBJECT_SIZE, OBJECT_SIZE, 1024, OBJECT_SIZE)

    def encode_goal(self, goal: Sight) -> Tensor:
        """The panorama's vector, then each detection's with a 1 if its slot is in use."""
        whole, objects = self.backbone(goal)
        return torch.cat([whole.float(), torch.cat([objects, goal.detected[:, :, None]], 2).flatten(1)], 1)

    def forward(self, sight: Sight, nodes: Nodes, goal_code: Tensor) -> tuple[Tensor, ...]:
        """What each of the two streams is told, and the logits of the two auxiliary heads."""
        if len(goal_code) <= CPU_STEPS or not goal_code.is_cpu:
            return self._read(sight, nodes, goal_code)
        # Steps whose graphs are alike in size go together, so that little of the work is padding.
        order = nodes.place_ages.count_nonzero(1).argsort(stable=True)
        parts = [
            self._read(sight.select(rows), nodes.select(rows).trimmed(), goal_code[rows])
            for rows in order.tensor_split(math.ceil(len(order) / CPU_STEPS))
        ]
        return tuple(torch.cat(outputs)[order.argsort()] for outputs in zip(*parts, strict=True))

    def _read(self, sight: Sight, nodes: Nodes, goal_code: Tensor) -> tuple[Tensor, ...]:
        view, view_objects = self.backbone(sight)
        goal, goal_slots = goal_code[:, :SIZE], goal_code[:, SIZE:].unflatten(1, (-1, OBJECT_SIZE + 1))
        places, objects = self.nodes(nodes, goal)
        used_places = (nodes.place_ages > 0) & self.memory
        used_objects = (nodes.object_ages > 0) & self.memory

        for_view = self.places_for_view(view[:, None], places, used_places)[:, 0]
        for_goal = self.places_for_goal(goal[:, None], places, used_places)[:, 0]
        about_place = self.place_input(torch.cat([for_view, for_goal, view], 1))

        # The paper flattens the slots, which ties its weights to their number and order. These are averaged.
        wanted = _mean(self.objects_for_goal(goal_slots[..., :-1], objects, used_objects), goal_slots[..., -1] > 0)
        present = torch.cat([self.objects_for_view(view_objects, objects, used_objects), view_objects], 2)
        about_objects = _mean(self.object_input(present, wanted), sight.detected)
        return about_place, torch.cat([about_objects, wanted], 1), self.auxiliary(torch.cat([for_view, for_goal], 1))


class ExportedReader:
    """A reader as its weights now stand, in ONNX Runtime, where one step on a CPU takes about half as long."""

    def __init__(self, reader: Reader, sight: Sight, nodes: Nodes, goal_code: Tensor) -> None:
        """The last three are any step."""
        free = {name: (1, 2) if name == "edges" else (1,) for name in vars(nodes)}
        # Export takes a size of 1 to be fixed.
        roomy = [padded(one, *(one.shape[axis] + 1 for axis in free[name])) for name, one in vars(nodes).items()]
        examples = [*roomy, *vars(sight).values(), goal_code]
        self._exported = Exported(_OfTensors(reader), examples, reader.memory, [*free.values()])

    def __call__(self, sight: Sight, nodes: Nodes, goal_code: Tensor) -> list[Tensor]:
        return self._exported(*vars(nodes).values(), *vars(sight).values(), goal_code)


class _OfTensors(nn.Module):
    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        count = len(fields(Nodes))
        return self.reader(Sight(*tensors[count:-1]), Nodes(*tensors[:count]), tensors[-1])


def _mean(slots: Tensor, used: Tensor) -> Tensor:
    return (slots * used[:, :, None]).sum(1) / used.sum(1, keepdim=True).clamp(min=1)
