"""The agent on a real robot, or on its recordings. Nothing here imports a simulator."""
