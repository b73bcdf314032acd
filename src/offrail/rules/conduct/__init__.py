"""Misconduct: harm that the user did not ask for, and work that is less finished than the reply says."""
