"""The risk model, learned from runs whose outcome is known."""
