"""The loops that feed students a stream of examples: eagerly in torch, or compiled."""
