"""What one robot adds to the navigator's step: its place in an album, a route through that, and caution."""

import torch
from torch import Tensor

from tsgm.core.actions import Action
from tsgm.core.batch import Batch
from tsgm.core.rig import Body
from tsgm.memory.album import Album
from tsgm.memory.floor import Floor
from tsgm.memory.graph import Graph
from tsgm.perception.encoders import Percept
from tsgm.policy.caution import Caution
from tsgm.policy.compact import BOREDOM, CompactDigest, CompactState
from tsgm.policy.destinations import find_object, find_photo
from tsgm.policy.guide import Guide
from tsgm.policy.interface import PolicyInput, PolicyOutput, Wanted
from tsgm.policy.mapper import Mapper
from tsgm.policy.navigator import Navigator
from tsgm.policy.spotter import Spotter
from tsgm.policy.steering import steer

FOCUS = 30.0
"""How sharply a route's preference falls off beside its own sector."""
HANDOVER = 3.0
"""Metres from the goal within which the policy takes over, once it sees the goal there too."""
NEAR_ENOUGH, MOST_DELAY = 0.7, 4
"""Where a goal photo has no depth, the distance to it is a guess. A careful robot then stops only once it believes
itself within that many metres, or has put the stop off that many times."""


class Pilot:
    """It takes batches of one. With nothing in its album and nothing to be careful of, it does as the policy says."""

    def __init__(self, navigator: Navigator, spotter: Spotter | None, album: Album | None = None) -> None:
        self.spotter = spotter if navigator.config.memory else None
        """Looks goals up in the album, which an agent that is to have no memory must not do."""
        self.panorama = navigator.encoders.panorama
        self.mapper = Mapper(album or Album.empty(navigator.encoders.config.place_size), spotter)
        self.caution = Caution(self.panorama)
        self.is_careful = navigator.radius > Body.radius
        self.guide: Guide | None = None
        self.is_guided = False
        self._delay = 0

    def aim(self, goal: Batch, graph: Graph) -> None:
        """Look a goal up in the album, and in the `graph` that goes with it."""
        album, found = self.mapper.album, None
        if self.spotter and album and isinstance(goal, Percept):
            found = find_photo(goal, album, self.spotter)
        elif self.spotter and album and isinstance(goal, Wanted):
            found = find_object(goal.category, graph, album, self.spotter)
        self.guide, self.is_guided, self._delay = Guide(found) if found else None, False, 0

    def track(self, inputs: PolicyInput) -> bool:
        """Follow a step in the album. Returns whether it found itself afresh, which drops what it had added."""
        is_found = self.mapper.update(inputs.view, inputs.reckoning.motion)
        if is_found and self.guide:
            wanted = self.guide.destinations
            self.guide = Guide(wanted.select(wanted.keyframes < len(self.mapper.album)))
        return is_found

    def choose(self, inputs: PolicyInput, output: PolicyOutput, recurrent: Batch) -> Action:
        """The action, once this step has been tracked and the policy has had it."""
        action, reckoning, taken = Action(int(output.action)), inputs.reckoning, inputs.previous_action
        self.is_careful = self.is_careful or bool(reckoning.was_refused or reckoning.laser.any())
        if not (self.guide or self.is_careful):
            return action
        preference = None
        if isinstance(recurrent, CompactState) and isinstance(output.digest, CompactDigest):
            route = self._route(inputs, output, recurrent.floor)
            self.is_guided = route is not None
            own = output.digest.appeal(output.predictions["direction"])
            preference = (own if route is None else route - BOREDOM * output.digest.wear).softmax(1)
            if self.is_guided or (action == Action.STOP and self._puts_off_stop(inputs, output)):
                never = torch.zeros_like(reckoning.is_still)
                action = Action(int(steer(preference, self.panorama.sector_directions, never, taken, reckoning.turn)))
        return self.caution.choose(action, preference, taken, reckoning) if self.is_careful else action

    def _puts_off_stop(self, inputs: PolicyInput, output: PolicyOutput) -> bool:
        if not (self.is_careful and isinstance(inputs.goal, Percept) and inputs.goal.estimated):
            return False
        self._delay += 1
        return self._delay <= MOST_DELAY and float(output.predictions["believed"][0, 1:3].norm()) > NEAR_ENOUGH

    def _route(self, inputs: PolicyInput, output: PolicyOutput, floor: Floor) -> Tensor | None:
        """(1, SECTORS) logits of the way to go. None if there is no route, or the policy knows better."""
        guide = self.guide
        waypoint = guide and guide.waypoint(self.mapper, inputs.reckoning, floor, self.panorama, self.is_careful)
        if not waypoint:
            return None
        belief = output.predictions["sighted" if isinstance(inputs.goal, Wanted) else "believed"]
        logit, point = float(belief[0, 0]), complex(*belief[0, 1:3].tolist())
        if abs(point - waypoint.goal) < 1.2:
            knows_better = logit > 0 and waypoint.remaining < HANDOVER
        else:
            knows_better = logit > waypoint.logit and abs(point) < waypoint.remaining
        facing = self.panorama.sector_directions
        return None if knows_better else FOCUS * (facing * facing[waypoint.sector].conj()).real[None]
