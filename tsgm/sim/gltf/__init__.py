"""Scenes in glTF 2.0 files, read as habitat-sim's unlit stages show them and written so that it opens them.

The format is read directly: a mesh library would drop the vertex colours of a mesh that also has a material, and
take several times as long over a house of hundreds of small parts.
"""

from tsgm.sim.gltf.asset import source_files
from tsgm.sim.gltf.reader import read_gltf
from tsgm.sim.gltf.writer import write_gltf

__all__ = ["read_gltf", "source_files", "write_gltf"]
