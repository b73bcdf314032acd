"""The tiers of grounding that need a model."""
